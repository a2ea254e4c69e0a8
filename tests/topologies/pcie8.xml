<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0x3" allowed_nodeset="0x3" gp_index="1">
 <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="2">
  <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="3"/>
  <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="4"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[0c-20]" gp_index="5">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[0d-20]" pci_busid="0000:0c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="6">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[0e-20]" pci_busid="0000:0d:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="7">
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[10-10]" pci_busid="0000:0e:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="8">
      <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="9">
       <info name="PCIDevice" value="GPU on PCIe"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[20-20]" pci_busid="0000:0e:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="10">
      <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="11">
       <info name="PCIDevice" value="GPU on PCIe"/>
      </object>
     </object>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[2c-41]" gp_index="12">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[2d-41]" pci_busid="0000:2c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="13">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[2e-41]" pci_busid="0000:2d:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="14">
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[30-30]" pci_busid="0000:2e:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="15">
      <object type="PCIDev" pci_busid="0000:30:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="16">
       <info name="PCIDevice" value="GPU on PCIe"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[40-40]" pci_busid="0000:2e:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="17">
      <object type="PCIDev" pci_busid="0000:40:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="18">
       <info name="PCIDevice" value="GPU on PCIe"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[41-41]" pci_busid="0000:2e:03.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="19">
      <object type="PCIDev" pci_busid="0000:41:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="20">
       <object type="OSDev" name="eth0" osdev_type="2" gp_index="21"/>
      </object>
     </object>
    </object>
   </object>
  </object>
 </object>
 <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="22">
  <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="23"/>
  <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="24"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[4c-60]" gp_index="25">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[4d-60]" pci_busid="0000:4c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="26">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[4e-60]" pci_busid="0000:4d:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="27">
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[50-50]" pci_busid="0000:4e:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="28">
      <object type="PCIDev" pci_busid="0000:50:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="29">
       <info name="PCIDevice" value="GPU on PCIe"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[60-60]" pci_busid="0000:4e:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="30">
      <object type="PCIDev" pci_busid="0000:60:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="31">
       <info name="PCIDevice" value="GPU on PCIe"/>
      </object>
     </object>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[6c-81]" gp_index="32">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[6d-81]" pci_busid="0000:6c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="33">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[6e-81]" pci_busid="0000:6d:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="34">
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[70-70]" pci_busid="0000:6e:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="35">
      <object type="PCIDev" pci_busid="0000:70:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="36">
       <info name="PCIDevice" value="GPU on PCIe"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[80-80]" pci_busid="0000:6e:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="37">
      <object type="PCIDev" pci_busid="0000:80:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="38">
       <info name="PCIDevice" value="GPU on PCIe"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[81-81]" pci_busid="0000:6e:03.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="39">
      <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="40">
       <object type="OSDev" name="eth1" osdev_type="2" gp_index="41"/>
      </object>
     </object>
    </object>
   </object>
  </object>
 </object>
</object>
</topology>
