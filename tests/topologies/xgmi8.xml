<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" cpuset="0xf" complete_cpuset="0xf" nodeset="0xf" complete_nodeset="0xf" allowed_cpuset="0xf" allowed_nodeset="0xf" gp_index="1">
 <object type="Package" os_index="0" cpuset="0xf" complete_cpuset="0xf" nodeset="0xf" complete_nodeset="0xf" gp_index="2">
  <object type="Group" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="3">
   <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="4"/>
   <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="5"/>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[0c-11]" gp_index="6">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[10-10]" pci_busid="0000:0c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="7">
     <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0380 [1002:0000] [0000:0000] 00" gp_index="8">
      <info name="PCIDevice" value="GPU with uneven xGMI links"/>
      <object type="OSDev" name="rsmi0" osdev_type="1" gp_index="9"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[11-11]" pci_busid="0000:0c:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="10">
     <object type="PCIDev" pci_busid="0000:11:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="11">
      <object type="OSDev" name="hsn0" osdev_type="2" gp_index="12"/>
     </object>
    </object>
   </object>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[1c-20]" gp_index="13">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[20-20]" pci_busid="0000:1c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="14">
     <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0380 [1002:0000] [0000:0000] 00" gp_index="15">
      <info name="PCIDevice" value="GPU with uneven xGMI links"/>
      <object type="OSDev" name="rsmi1" osdev_type="1" gp_index="16"/>
     </object>
    </object>
   </object>
  </object>
  <object type="Group" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="17">
   <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="18"/>
   <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="19"/>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[2c-31]" gp_index="20">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[30-30]" pci_busid="0000:2c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="21">
     <object type="PCIDev" pci_busid="0000:30:00.0" pci_type="0380 [1002:0000] [0000:0000] 00" gp_index="22">
      <info name="PCIDevice" value="GPU with uneven xGMI links"/>
      <object type="OSDev" name="rsmi2" osdev_type="1" gp_index="23"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[31-31]" pci_busid="0000:2c:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="24">
     <object type="PCIDev" pci_busid="0000:31:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="25">
      <object type="OSDev" name="hsn1" osdev_type="2" gp_index="26"/>
     </object>
    </object>
   </object>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[3c-40]" gp_index="27">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[40-40]" pci_busid="0000:3c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="28">
     <object type="PCIDev" pci_busid="0000:40:00.0" pci_type="0380 [1002:0000] [0000:0000] 00" gp_index="29">
      <info name="PCIDevice" value="GPU with uneven xGMI links"/>
      <object type="OSDev" name="rsmi3" osdev_type="1" gp_index="30"/>
     </object>
    </object>
   </object>
  </object>
  <object type="Group" cpuset="0x4" complete_cpuset="0x4" nodeset="0x4" complete_nodeset="0x4" gp_index="31">
   <object type="NUMANode" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x4" complete_nodeset="0x4" gp_index="32"/>
   <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x4" complete_nodeset="0x4" gp_index="33"/>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[4c-51]" gp_index="34">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[50-50]" pci_busid="0000:4c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="35">
     <object type="PCIDev" pci_busid="0000:50:00.0" pci_type="0380 [1002:0000] [0000:0000] 00" gp_index="36">
      <info name="PCIDevice" value="GPU with uneven xGMI links"/>
      <object type="OSDev" name="rsmi4" osdev_type="1" gp_index="37"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[51-51]" pci_busid="0000:4c:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="38">
     <object type="PCIDev" pci_busid="0000:51:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="39">
      <object type="OSDev" name="hsn2" osdev_type="2" gp_index="40"/>
     </object>
    </object>
   </object>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[5c-60]" gp_index="41">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[60-60]" pci_busid="0000:5c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="42">
     <object type="PCIDev" pci_busid="0000:60:00.0" pci_type="0380 [1002:0000] [0000:0000] 00" gp_index="43">
      <info name="PCIDevice" value="GPU with uneven xGMI links"/>
      <object type="OSDev" name="rsmi5" osdev_type="1" gp_index="44"/>
     </object>
    </object>
   </object>
  </object>
  <object type="Group" cpuset="0x8" complete_cpuset="0x8" nodeset="0x8" complete_nodeset="0x8" gp_index="45">
   <object type="NUMANode" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x8" complete_nodeset="0x8" gp_index="46"/>
   <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x8" complete_nodeset="0x8" gp_index="47"/>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[6c-71]" gp_index="48">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[70-70]" pci_busid="0000:6c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="49">
     <object type="PCIDev" pci_busid="0000:70:00.0" pci_type="0380 [1002:0000] [0000:0000] 00" gp_index="50">
      <info name="PCIDevice" value="GPU with uneven xGMI links"/>
      <object type="OSDev" name="rsmi6" osdev_type="1" gp_index="51"/>
     </object>
    </object>
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[71-71]" pci_busid="0000:6c:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="52">
     <object type="PCIDev" pci_busid="0000:71:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="53">
      <object type="OSDev" name="hsn3" osdev_type="2" gp_index="54"/>
     </object>
    </object>
   </object>
   <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[7c-80]" gp_index="55">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[80-80]" pci_busid="0000:7c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="56">
     <object type="PCIDev" pci_busid="0000:80:00.0" pci_type="0380 [1002:0000] [0000:0000] 00" gp_index="57">
      <info name="PCIDevice" value="GPU with uneven xGMI links"/>
      <object type="OSDev" name="rsmi7" osdev_type="1" gp_index="58"/>
     </object>
    </object>
   </object>
  </object>
 </object>
</object>
<distances2 type="OSDev" nbobjs="8" kind="9" name="XGMIBandwidth" indexing="gp">
 <indexes length="23">9 16 23 30 37 44 51 58 </indexes>
 <u64values length="30">0 200000 50000 0 0 0 100000 0 </u64values>
 <u64values length="29">200000 0 0 50000 0 50000 0 0 </u64values>
 <u64values length="30">50000 0 0 200000 100000 0 0 0 </u64values>
 <u64values length="29">0 50000 200000 0 0 0 0 50000 </u64values>
 <u64values length="30">0 0 100000 0 0 200000 50000 0 </u64values>
 <u64values length="29">0 50000 0 0 200000 0 0 50000 </u64values>
 <u64values length="30">100000 0 0 0 50000 0 0 200000 </u64values>
 <u64values length="29">0 0 0 50000 0 50000 200000 0 </u64values>
</distances2>
</topology>
