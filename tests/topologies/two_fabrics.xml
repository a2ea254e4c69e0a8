<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0x3" allowed_nodeset="0x3" gp_index="1">
 <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="2">
  <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="3"/>
  <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="4"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-10]" gp_index="13">
   <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="14">
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[20-20]" gp_index="16">
   <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="17">
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[21-21]" gp_index="19">
   <object type="PCIDev" pci_busid="0000:21:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="20">
    <object type="OSDev" name="roce0" osdev_type="3" gp_index="21">
     <info name="Port1State" value="4"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[22-22]" gp_index="22">
   <object type="PCIDev" pci_busid="0000:22:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="23">
    <object type="OSDev" name="mlx5_0" osdev_type="3" gp_index="24">
     <info name="Port1State" value="1"/>
    </object>
   </object>
  </object>
 </object>
 <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="5">
  <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="6"/>
  <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="7"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[30-30]" gp_index="25">
   <object type="PCIDev" pci_busid="0000:30:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="26">
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[40-40]" gp_index="28">
   <object type="PCIDev" pci_busid="0000:40:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="29">
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[41-41]" gp_index="31">
   <object type="PCIDev" pci_busid="0000:41:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="32">
    <object type="OSDev" name="mlx5_1" osdev_type="3" gp_index="33">
     <info name="Port1State" value="1"/>
     <info name="Port2State" value="4"/>
    </object>
   </object>
  </object>
 </object>
</object>
</topology>
