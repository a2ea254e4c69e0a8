<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0x3" allowed_nodeset="0x3" gp_index="1">
 <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="2">
  <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="3"/>
  <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="4"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[0c-10]" gp_index="5">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[10-10]" pci_busid="0000:0c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="6">
    <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="7">
     <info name="PCIDevice" value="GPU in an NVLink mesh"/>
     <object type="OSDev" name="nvml0" osdev_type="1" gp_index="8"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[1c-21]" gp_index="9">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[20-20]" pci_busid="0000:1c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="10">
    <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="11">
     <info name="PCIDevice" value="GPU in an NVLink mesh"/>
     <object type="OSDev" name="nvml1" osdev_type="1" gp_index="12"/>
    </object>
   </object>
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[21-21]" pci_busid="0000:1c:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="13">
    <object type="PCIDev" pci_busid="0000:21:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="14">
     <object type="OSDev" name="mlx5_0" osdev_type="3" gp_index="15"/>
    </object>
   </object>
  </object>
 </object>
 <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="16">
  <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="17"/>
  <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="18"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[2c-30]" gp_index="19">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[30-30]" pci_busid="0000:2c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="20">
    <object type="PCIDev" pci_busid="0000:30:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="21">
     <info name="PCIDevice" value="GPU in an NVLink mesh"/>
     <object type="OSDev" name="nvml2" osdev_type="1" gp_index="22"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[3c-41]" gp_index="23">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[40-40]" pci_busid="0000:3c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="24">
    <object type="PCIDev" pci_busid="0000:40:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="25">
     <info name="PCIDevice" value="GPU in an NVLink mesh"/>
     <object type="OSDev" name="nvml3" osdev_type="1" gp_index="26"/>
    </object>
   </object>
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[41-41]" pci_busid="0000:3c:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="27">
    <object type="PCIDev" pci_busid="0000:41:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="28">
     <object type="OSDev" name="mlx5_1" osdev_type="3" gp_index="29"/>
    </object>
   </object>
  </object>
 </object>
</object>
<distances2 type="OSDev" nbobjs="4" kind="9" name="NVLinkBandwidth" indexing="gp">
 <indexes length="11">8 12 22 26 </indexes>
 <u64values length="23">0 100000 100000 100000 </u64values>
 <u64values length="23">100000 0 100000 100000 </u64values>
 <u64values length="23">100000 100000 0 100000 </u64values>
 <u64values length="23">100000 100000 100000 0 </u64values>
</distances2>
</topology>
