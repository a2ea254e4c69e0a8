<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" cpuset="0x3" complete_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0x3" allowed_nodeset="0x3" gp_index="1">
 <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="2">
  <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="3"/>
  <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="4"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[0c-22]" gp_index="5">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[0d-22]" pci_busid="0000:0c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="6">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[0e-22]" pci_busid="0000:0d:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="7">
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[10-10]" pci_busid="0000:0e:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="8">
      <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="9">
       <info name="PCIDevice" value="GPU on an NVSwitch"/>
       <object type="OSDev" name="nvml0" osdev_type="1" gp_index="10"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[20-20]" pci_busid="0000:0e:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="11">
      <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="12">
       <info name="PCIDevice" value="GPU on an NVSwitch"/>
       <object type="OSDev" name="nvml1" osdev_type="1" gp_index="13"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[21-21]" pci_busid="0000:0e:03.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="14">
      <object type="PCIDev" pci_busid="0000:21:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="15">
       <object type="OSDev" name="mlx5_0" osdev_type="3" gp_index="16"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[22-22]" pci_busid="0000:0e:04.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="17">
      <object type="PCIDev" pci_busid="0000:22:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="18">
       <object type="OSDev" name="mlx5_1" osdev_type="3" gp_index="19"/>
      </object>
     </object>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[2c-42]" gp_index="20">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[2d-42]" pci_busid="0000:2c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="21">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[2e-42]" pci_busid="0000:2d:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="22">
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[30-30]" pci_busid="0000:2e:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="23">
      <object type="PCIDev" pci_busid="0000:30:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="24">
       <info name="PCIDevice" value="GPU on an NVSwitch"/>
       <object type="OSDev" name="nvml2" osdev_type="1" gp_index="25"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[40-40]" pci_busid="0000:2e:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="26">
      <object type="PCIDev" pci_busid="0000:40:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="27">
       <info name="PCIDevice" value="GPU on an NVSwitch"/>
       <object type="OSDev" name="nvml3" osdev_type="1" gp_index="28"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[41-41]" pci_busid="0000:2e:03.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="29">
      <object type="PCIDev" pci_busid="0000:41:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="30">
       <object type="OSDev" name="mlx5_2" osdev_type="3" gp_index="31"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[42-42]" pci_busid="0000:2e:04.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="32">
      <object type="PCIDev" pci_busid="0000:42:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="33">
       <object type="OSDev" name="mlx5_3" osdev_type="3" gp_index="34"/>
      </object>
     </object>
    </object>
   </object>
  </object>
 </object>
 <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="35">
  <object type="NUMANode" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="36"/>
  <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x2" complete_nodeset="0x2" gp_index="37"/>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[4c-62]" gp_index="38">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[4d-62]" pci_busid="0000:4c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="39">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[4e-62]" pci_busid="0000:4d:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="40">
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[50-50]" pci_busid="0000:4e:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="41">
      <object type="PCIDev" pci_busid="0000:50:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="42">
       <info name="PCIDevice" value="GPU on an NVSwitch"/>
       <object type="OSDev" name="nvml4" osdev_type="1" gp_index="43"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[60-60]" pci_busid="0000:4e:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="44">
      <object type="PCIDev" pci_busid="0000:60:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="45">
       <info name="PCIDevice" value="GPU on an NVSwitch"/>
       <object type="OSDev" name="nvml5" osdev_type="1" gp_index="46"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[61-61]" pci_busid="0000:4e:03.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="47">
      <object type="PCIDev" pci_busid="0000:61:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="48">
       <object type="OSDev" name="mlx5_4" osdev_type="3" gp_index="49"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[62-62]" pci_busid="0000:4e:04.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="50">
      <object type="PCIDev" pci_busid="0000:62:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="51">
       <object type="OSDev" name="mlx5_5" osdev_type="3" gp_index="52"/>
      </object>
     </object>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[6c-82]" gp_index="53">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[6d-82]" pci_busid="0000:6c:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="54">
    <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[6e-82]" pci_busid="0000:6d:00.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="55">
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[70-70]" pci_busid="0000:6e:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="56">
      <object type="PCIDev" pci_busid="0000:70:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="57">
       <info name="PCIDevice" value="GPU on an NVSwitch"/>
       <object type="OSDev" name="nvml6" osdev_type="1" gp_index="58"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[80-80]" pci_busid="0000:6e:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="59">
      <object type="PCIDev" pci_busid="0000:80:00.0" pci_type="0302 [10de:0000] [0000:0000] 00" gp_index="60">
       <info name="PCIDevice" value="GPU on an NVSwitch"/>
       <object type="OSDev" name="nvml7" osdev_type="1" gp_index="61"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[81-81]" pci_busid="0000:6e:03.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="62">
      <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="63">
       <object type="OSDev" name="mlx5_6" osdev_type="3" gp_index="64"/>
      </object>
     </object>
     <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[82-82]" pci_busid="0000:6e:04.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="65">
      <object type="PCIDev" pci_busid="0000:82:00.0" pci_type="0207 [0000:0000] [0000:0000] 00" gp_index="66">
       <object type="OSDev" name="mlx5_7" osdev_type="3" gp_index="67"/>
      </object>
     </object>
    </object>
   </object>
  </object>
  <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[95-9a]" gp_index="68">
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[99-99]" pci_busid="0000:95:01.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="69">
    <object type="PCIDev" subtype="NVSwitch" pci_busid="0000:99:00.0" pci_type="0680 [10de:0000] [0000:0000] 00" gp_index="70">
    </object>
   </object>
   <object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[9a-9a]" pci_busid="0000:95:02.0" pci_type="0604 [0000:0000] [0000:0000] 00" gp_index="71">
    <object type="PCIDev" subtype="NVSwitch" pci_busid="0000:9a:00.0" pci_type="0680 [10de:0000] [0000:0000] 00" gp_index="72">
    </object>
   </object>
  </object>
 </object>
</object>
<distances2hetero nbobjs="10" kind="25" name="NVLinkBandwidth">
 <indexes length="92">OSDev:10 OSDev:13 OSDev:25 OSDev:28 OSDev:43 OSDev:46 OSDev:58 OSDev:61 PCIDev:70 PCIDev:72 </indexes>
 <u64values length="30">0 0 0 0 0 0 0 0 150000 150000 </u64values>
 <u64values length="30">0 0 0 0 0 0 0 0 150000 150000 </u64values>
 <u64values length="30">0 0 0 0 0 0 0 0 150000 150000 </u64values>
 <u64values length="30">0 0 0 0 0 0 0 0 150000 150000 </u64values>
 <u64values length="30">0 0 0 0 0 0 0 0 150000 150000 </u64values>
 <u64values length="30">0 0 0 0 0 0 0 0 150000 150000 </u64values>
 <u64values length="30">0 0 0 0 0 0 0 0 150000 150000 </u64values>
 <u64values length="30">0 0 0 0 0 0 0 0 150000 150000 </u64values>
 <u64values length="60">150000 150000 150000 150000 150000 150000 150000 150000 0 0 </u64values>
 <u64values length="60">150000 150000 150000 150000 150000 150000 150000 150000 0 0 </u64values>
</distances2hetero>
</topology>
