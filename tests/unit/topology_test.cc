// The nodes of tests/topologies, and the schedules that they get.
#include <gmock/gmock.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

#include "base/error.h"
#include "base/numbers.h"
#include "coll/cost_model.h"
#include "coll/selection.h"
#include "config.h"
#include "tests/unit/proving.h"
#include "topology/arrangement.h"
#include "topology/cards.h"
#include "topology/discovery.h"

namespace convoy::topology {
namespace {

using testing::ElementsAre;

class Topology : public testing::Test {
 protected:
  static constexpr uint64_t kBytes = 2 * kMiB;

  void SetUp() override {
    if (!CONVOY_HAVE_HWLOC) GTEST_SKIP() << "built without hwloc";
  }

  void load(const std::string& name) {
    machine = read_machine(CONVOY_SOURCE_DIR "/tests/topologies/" + name + ".xml");
  }
  Link link(int one, int other) const {
    return machine.link(machine.gpus[one].bus, machine.gpus[other].bus);
  }
  std::vector<std::string> nics() const {
    std::vector<std::string> names;
    names.reserve(machine.gpus.size());
    for (const Gpu& gpu : machine.gpus)
      names.push_back(machine.nic_for(gpu.bus, machine.fabrics().fastest())->name);
    return names;
  }

  // In an allreduce on 8 ranks.
  static std::map<std::pair<int, int>, uint64_t> bytes_between_ranks(
      const std::shared_ptr<const coll::Cluster>& cluster, const coll::Choice& choice) {
    coll::Scenario scenario = small_scenario(coll::Collective::allreduce, cluster, kBytes);
    scenario.pipeline = coll::full_pipeline_for(coll::Link::gpu, *cluster);
    std::map<std::pair<int, int>, uint64_t> bytes;
    const std::vector<coll::Schedule> schedules = plan_all(problems_of(scenario), choice);
    for (int rank = 0; rank < 8; ++rank) {
      for (const coll::Piece& piece : schedules[rank].pieces) {
        for (const coll::Operand& operand : schedules[rank].operands_of(piece)) {
          if (operand.space == coll::Space::scratch && operand.index != rank)
            bytes[{rank, operand.index}] += schedules[rank].bytes_in_all_rounds(piece);
        }
      }
    }
    return bytes;
  }

  struct Plan {
    std::string algorithm;
    int steps = 0;
    std::map<Path, uint64_t> bytes;

    auto tie() const { return std::tie(algorithm, steps, bytes); }
  };

  Plan plan_for(coll::Collective collective, const std::vector<BusId>& gpus) const {
    const Arrangement found = arrange(machine, gpus);
    const auto cluster =
        std::make_shared<coll::Cluster>(std::vector<std::vector<int>>{found.order}, found.shape,
                                        found.radices, coll::Cards{}, found.rings);
    const coll::Selection selection("");
    const coll::Choice choice =
        selection.choose({collective, kBytes, cluster.get(), coll::Link::gpu});
    coll::Scenario scenario = small_scenario(collective, cluster, kBytes);
    scenario.root = found.order[0];
    scenario.pipeline = {2, 16 * kMiB, 16 * kMiB, 16 * kMiB};
    const auto problems = problems_of(scenario);
    const auto schedules = plan_all(problems, choice);
    const coll::Proof proof = check(problems, schedules);
    EXPECT_EQ(proof.flaw, "");
    Plan plan{name(choice.algorithm), proof.depth, {}};
    for (int rank = 0; rank < cluster->ranks(); ++rank) {
      for (const coll::Piece& piece : schedules[rank].pieces) {
        for (const coll::Operand& operand : schedules[rank].operands_of(piece)) {
          if (operand.space != coll::Space::scratch || operand.index == rank) continue;
          plan.bytes[machine.link(gpus[rank], gpus[operand.index]).path] +=
              schedules[rank].bytes_in_round(piece, 0);
        }
      }
    }
    return plan;
  }

  // Expects the same for every order of the ranks that it tries.
  Plan plan_for(coll::Collective collective = coll::Collective::allreduce) const {
    std::vector<BusId> gpus = machine.buses();
    Plan first = plan_for(collective, gpus);
    std::mt19937 random(5);
    for (int order = 0; order < 10; ++order) {
      std::shuffle(gpus.begin(), gpus.end(), random);
      EXPECT_EQ(plan_for(collective, gpus).tie(), first.tie());
    }
    return first;
  }

  using Bytes = std::map<Path, uint64_t>;
  Machine machine;
};

TEST_F(Topology, WithAnNvSwitchTakesOneStage) {
  load("nvswitch8");
  EXPECT_EQ(link(0, 7).path, Path::nvswitch);
  EXPECT_EQ(link(0, 7).width, 12);
  EXPECT_THAT(nics(), ElementsAre("mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3", "mlx5_4", "mlx5_5",
                                  "mlx5_6", "mlx5_7"));
  EXPECT_EQ(plan_for().tie(), (Plan{"bcube", 3, {{Path::nvswitch, 14 * kBytes}}}).tie());
  EXPECT_EQ(plan_for(coll::Collective::bcast).algorithm, "spread");
}

TEST_F(Topology, WithAnNvLinkMeshTakesOneStage) {
  load("nvlink4");
  EXPECT_EQ(link(1, 2).width, 4);
  EXPECT_THAT(nics(), ElementsAre("mlx5_0", "mlx5_0", "mlx5_1", "mlx5_1"));
  EXPECT_EQ(plan_for().tie(), (Plan{"bcube", 3, {{Path::nvlink, 6 * kBytes}}}).tie());
}

TEST_F(Topology, WithSixCardsOfTwoTilesTakesOneStage) {
  load("tiles12");
  ASSERT_EQ(machine.gpus.size(), 12);
  EXPECT_EQ(format_bus(machine.gpus[7].bus), "0000:40:00/1");
  EXPECT_EQ(machine.gpus[7].spot.package, 1);
  EXPECT_EQ(link(6, 7).path, Path::mdfi);
  EXPECT_EQ(link(0, 11).path, Path::xe_link);
  EXPECT_EQ(arrange(machine, machine.buses()).shape, coll::Shape::mesh);
  const Plan plan = plan_for(coll::Collective::allgather);
  EXPECT_EQ(plan.steps, 2);
  EXPECT_EQ(plan.bytes.at(Path::xe_link), 10 * plan.bytes.at(Path::mdfi));
}

TEST_F(Topology, WithTwoFabricsGivesEveryGpuACardOfOne) {
  load("two_fabrics");
  EXPECT_THAT(nics(), testing::Each("mlx5_1"));
  EXPECT_EQ(machine.nic_for(machine.gpus[0].bus, Fabric::infiniband)->port, 2);
  EXPECT_EQ(machine.nic_for(machine.gpus[3].bus, Fabric::roce)->name, "roce0");
  machine.nics[0].gigabits = 400;
  EXPECT_THAT(nics(), testing::Each("roce0"));
  // A slow card for storage is passed over, however near it is.
  machine.nics.push_back({"slow", machine.gpus[3].spot, Fabric::roce, 25});
  EXPECT_THAT(nics(), testing::Each("roce0"));
}

TEST(Cards, AreKnownByWhatTheSystemSays) {
  const std::filesystem::path sysfs = text(testing::TempDir(), "convoy-sysfs-", getpid());
  const std::filesystem::path port = sysfs / "class/infiniband/mlx5_0/ports/2";
  std::filesystem::create_directories(port);
  std::ofstream(port / "link_layer") << "Ethernet\n";
  std::ofstream(port / "rate") << "400 Gb/sec (4X NDR)\n";
  const Nic nic = identify({"mlx5_0", true, 0x15b3, 0x0207, 2}, sysfs).value();
  std::filesystem::remove_all(sysfs);
  EXPECT_EQ(nic.fabric, Fabric::roce);
  EXPECT_EQ(nic.gigabits, 400);
  for (const auto& [device, fabric] :
       {std::pair(NetworkDevice{"rdmap16s27", true, 0x1d0f, 0x0200, 1}, Fabric::efa),
        {{"hfi1_0", true, 0x8086, 0x0208, 1}, Fabric::omni_path},
        {{"hsn0", false, 0x17db, 0x0200, 1}, Fabric::slingshot},
        {{"hsi0", false, 0x17db, 0x0200, 1}, Fabric::slingshot},
        {{"hsn0", false, 0x15b3, 0x0200, 1}, Fabric::tcp},
        {{"ib0", false, 0x15b3, 0x0207, 1}, Fabric::tcp}}) {
    EXPECT_EQ(identify(device, "").value().fabric, fabric) << device.name;
  }
}

TEST_F(Topology, InTheFormatOfHwloc3IsTheSame) {
  const std::string path = testing::TempDir() + text("convoy-hwloc3-", getpid(), ".xml");
  for (const char* name : {"nvswitch8", "xgmi8"}) {
    load(name);
    const auto expected = std::tuple(nics(), machine.fabrics().fastest(), link(0, 1).width);
    std::string xml =
        text(std::ifstream(text(CONVOY_SOURCE_DIR "/tests/topologies/", name, ".xml")).rdbuf());
    for (const auto& [before, after] : {std::pair("version=\"2.0", "version=\"3.0"),
                                        {"osdev_type=\"1\"", "osdev_type=\"12\""},
                                        {"osdev_type=\"2\"", "osdev_type=\"16\""},
                                        {"osdev_type=\"3\"", "osdev_type=\"48\""},
                                        {"gp_index=\"1\"", "gp_index=\"01\" id=\"obj1\""}}) {
      for (size_t at = 0; (at = xml.find(before)) != std::string::npos;)
        xml.replace(at, std::strlen(before), after);
    }
    std::ofstream(path) << xml.insert(xml.rfind("</topology>"),
                                      "<info name=\"Backend\" value=\"Linux\"/>\n");
    machine = read_machine(path);
    EXPECT_EQ(std::tuple(nics(), machine.fabrics().fastest(), link(0, 1).width), expected);
  }
  std::filesystem::remove(path);
}

TEST_F(Topology, WithPcieAloneCrossesTheSocketsLeast) {
  load("pcie8");
  EXPECT_EQ(machine.packages, 2);
  EXPECT_EQ(machine.gpus[5].spot.numa, 1);
  EXPECT_EQ(machine.fabrics().fastest(), Fabric::tcp);
  // One stage would send four times as much between the sockets.
  const Bytes bytes = {
      {Path::pcie_switch, 8 * kBytes}, {Path::package, 4 * kBytes}, {Path::sockets, 2 * kBytes}};
  EXPECT_EQ(plan_for().tie(), (Plan{"bcube", 7, bytes}).tie());
  EXPECT_EQ(plan_for(coll::Collective::bcast).bytes[Path::sockets], kBytes);
}

TEST_F(Topology, WithUnevenXgmiTakesARingOfTheWidestLinks) {
  load("xgmi8");
  EXPECT_EQ(machine.numa_domains, 4);
  EXPECT_THAT(nics(), ElementsAre("hsn0", "hsn0", "hsn1", "hsn1", "hsn2", "hsn2", "hsn3", "hsn3"));
  EXPECT_EQ(plan_for().tie(), (Plan{"ring", 15, {{Path::xgmi, 14 * kBytes}}}).tie());
  EXPECT_EQ(plan_for(coll::Collective::reduce).bytes, (Bytes{{Path::xgmi, 7 * kBytes}}));

  std::vector<BusId> gpus = machine.buses();
  const std::vector<int> ring = arrange(machine, gpus).order;
  int width = 0;
  for (int i = 0; i < 8; ++i) width += link(ring[i], ring[(i + 1) % 8]).width;
  EXPECT_EQ(width, 4 * 4 + 2 * 2 + 2 * 1);
}

// Each card of two GPUs has 5 links to the others. A ring that crosses it once enters at one GPU
// and leaves at the other, and one of those has only 2, so there are 4 rings at most. Any allreduce
// must move its message from card to card 6 times, over those 20 links.
TEST_F(Topology, WithUnevenXgmiSharesAnAllreduceAmongFourRings) {
  load("xgmi8");
  const Arrangement found = arrange(machine, machine.buses());
  ASSERT_EQ(found.rings.all.size(), 4);
  ASSERT_TRUE(found.rings.pass_pairs);
  const auto cluster =
      std::make_shared<coll::Cluster>(std::vector<std::vector<int>>{found.order}, found.shape,
                                      found.radices, coll::Cards{}, found.rings);
  const coll::Choice ring{coll::Algorithm::ring};
  constexpr uint64_t kAt80Percent = kBytes * 6 * 100 / 20 / 80;
  coll::prove_collectives(ring, cluster);

  auto bytes = bytes_between_ranks(cluster, ring);
  for (int from = 0; from < 8; ++from) {
    for (int to = 0; to < 8; ++to) {
      const int links = link(from, to).path == Path::xgmi ? link(from, to).width : 0;
      EXPECT_LE((bytes[{from, to}]), links * kAt80Percent) << from << " to " << to;
    }
  }
  EXPECT_EQ(predict({coll::Collective::allreduce, kBytes, cluster.get(), coll::Link::gpu}, ring)
                .bytes.count,
            kAt80Percent);
}

// As on MI300X. Each GPU must send 14/8 of the message, and has 7 links for that.
TEST_F(Topology, WithAFullMeshOfXgmiLoadsEveryLinkAlike) {
  load("pcie8");
  for (int one = 0; one < 8; ++one) {
    for (int other = 0; other < one; ++other)
      machine.add_link(machine.gpus[one].bus, machine.gpus[other].bus, {Path::xgmi, 1});
  }
  EXPECT_EQ(plan_for().tie(), (Plan{"bcube", 3, {{Path::xgmi, 14 * kBytes}}}).tie());
  const auto cluster = std::make_shared<coll::Cluster>(coll::Cluster::in_blocks({8}));
  const auto bytes = bytes_between_ranks(cluster, {coll::Algorithm::bcube});
  EXPECT_EQ(bytes.size(), 8 * 7);
  EXPECT_THAT(bytes, testing::Each(testing::Pair(testing::_, kBytes * 14 / 8 / 7)));
}

TEST_F(Topology, WithBridgedPairsStartsWithinThem) {
  load("pcie8");
  for (const int first : {0, 1, 4, 5}) {
    machine.add_link(machine.gpus[first].bus, machine.gpus[first + 2].bus, {Path::nvlink, 4});
  }
  EXPECT_EQ(plan_for().bytes[Path::nvlink], 8 * kBytes);
}

TEST_F(Topology, GivesEverySetOfGpusASchedule) {
  std::mt19937 random(9);
  for (const char* name : {"pcie8", "xgmi8"}) {
    load(name);
    for (int ranks = 1; ranks <= 24; ++ranks) {
      std::vector<BusId> gpus(ranks);
      for (BusId& bus : gpus) bus = machine.gpus[random() % 8].bus;
      if (ranks % 7 == 0) gpus[1] = gpu::kNoBus;
      EXPECT_GT(plan_for(coll::Collective::allreduce, gpus).steps, 0);
    }
  }
}

}  // namespace
}  // namespace convoy::topology
