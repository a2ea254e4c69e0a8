<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0x3" allowed_nodeset="0x3" gp_index="1">
 <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="2">
  <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="3"/>
  <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="4"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-10]" gp_index="100">
   <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0380 [8086:0000] [0000:0000] 00" gp_index="101">
    <info name="PCIDevice" value="GPU of two tiles"/>
    <object type="OSDev" name="ze0" osdev_type="5" gp_index="102">
     <object type="OSDev" name="ze0.0" osdev_type="5" gp_index="103"/>
     <object type="OSDev" name="ze0.1" osdev_type="5" gp_index="104"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[20-20]" gp_index="110">
   <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0380 [8086:0000] [0000:0000] 00" gp_index="111">
    <info name="PCIDevice" value="GPU of two tiles"/>
    <object type="OSDev" name="ze1" osdev_type="5" gp_index="112">
     <object type="OSDev" name="ze1.0" osdev_type="5" gp_index="113"/>
     <object type="OSDev" name="ze1.1" osdev_type="5" gp_index="114"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[30-30]" gp_index="120">
   <object type="PCIDev" pci_busid="0000:30:00.0" pci_type="0380 [8086:0000] [0000:0000] 00" gp_index="121">
    <info name="PCIDevice" value="GPU of two tiles"/>
    <object type="OSDev" name="ze2" osdev_type="5" gp_index="122">
     <object type="OSDev" name="ze2.0" osdev_type="5" gp_index="123"/>
     <object type="OSDev" name="ze2.1" osdev_type="5" gp_index="124"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[31-31]" gp_index="200">
   <object type="PCIDev" pci_busid="0000:31:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="201">
    <object type="OSDev" name="hsn0" osdev_type="2" gp_index="202"/>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[32-32]" gp_index="210">
   <object type="PCIDev" pci_busid="0000:32:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="211">
    <object type="OSDev" name="hsn1" osdev_type="2" gp_index="212"/>
   </object>
  </object>
 </object>
 <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="5">
  <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="6"/>
  <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="7"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[40-40]" gp_index="130">
   <object type="PCIDev" pci_busid="0000:40:00.0" pci_type="0380 [8086:0000] [0000:0000] 00" gp_index="131">
    <info name="PCIDevice" value="GPU of two tiles"/>
    <object type="OSDev" name="ze3" osdev_type="5" gp_index="132">
     <object type="OSDev" name="ze3.0" osdev_type="5" gp_index="133"/>
     <object type="OSDev" name="ze3.1" osdev_type="5" gp_index="134"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[50-50]" gp_index="140">
   <object type="PCIDev" pci_busid="0000:50:00.0" pci_type="0380 [8086:0000] [0000:0000] 00" gp_index="141">
    <info name="PCIDevice" value="GPU of two tiles"/>
    <object type="OSDev" name="ze4" osdev_type="5" gp_index="142">
     <object type="OSDev" name="ze4.0" osdev_type="5" gp_index="143"/>
     <object type="OSDev" name="ze4.1" osdev_type="5" gp_index="144"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[60-60]" gp_index="150">
   <object type="PCIDev" pci_busid="0000:60:00.0" pci_type="0380 [8086:0000] [0000:0000] 00" gp_index="151">
    <info name="PCIDevice" value="GPU of two tiles"/>
    <object type="OSDev" name="ze5" osdev_type="5" gp_index="152">
     <object type="OSDev" name="ze5.0" osdev_type="5" gp_index="153"/>
     <object type="OSDev" name="ze5.1" osdev_type="5" gp_index="154"/>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[61-61]" gp_index="220">
   <object type="PCIDev" pci_busid="0000:61:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="221">
    <object type="OSDev" name="hsn2" osdev_type="2" gp_index="222"/>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[62-62]" gp_index="230">
   <object type="PCIDev" pci_busid="0000:62:00.0" pci_type="0200 [0000:0000] [0000:0000] 00" gp_index="231">
    <object type="OSDev" name="hsn3" osdev_type="2" gp_index="232"/>
   </object>
  </object>
 </object>
</object>
<distances2 type="OSDev" nbobjs="12" kind="9" name="XeLinkBandwidth" indexing="gp">
 <indexes length="48">103 104 113 114 123 124 133 134 143 144 153 154 </indexes>
 <u64values length="44">0 0 20000 0 20000 0 20000 0 20000 0 20000 0 </u64values>
 <u64values length="44">0 0 0 20000 0 20000 0 20000 0 20000 0 20000 </u64values>
 <u64values length="44">20000 0 0 0 20000 0 20000 0 20000 0 20000 0 </u64values>
 <u64values length="44">0 20000 0 0 0 20000 0 20000 0 20000 0 20000 </u64values>
 <u64values length="44">20000 0 20000 0 0 0 20000 0 20000 0 20000 0 </u64values>
 <u64values length="44">0 20000 0 20000 0 0 0 20000 0 20000 0 20000 </u64values>
 <u64values length="44">20000 0 20000 0 20000 0 0 0 20000 0 20000 0 </u64values>
 <u64values length="44">0 20000 0 20000 0 20000 0 0 0 20000 0 20000 </u64values>
 <u64values length="44">20000 0 20000 0 20000 0 20000 0 0 0 20000 0 </u64values>
 <u64values length="44">0 20000 0 20000 0 20000 0 20000 0 0 0 20000 </u64values>
 <u64values length="44">20000 0 20000 0 20000 0 20000 0 20000 0 0 0 </u64values>
 <u64values length="44">0 20000 0 20000 0 20000 0 20000 0 20000 0 0 </u64values>
</distances2>
</topology>
