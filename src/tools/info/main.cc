#include <iomanip>
#include <iostream>

#include "base/settings.h"
#include "base/words.h"
#include "coll/pipeline.h"
#include "config.h"
#include "engine/call/options.h"
#include "gpu/ccl/library.h"
#include "gpu/discovery/runtimes.h"
#include "tools/arguments.h"
#include "tools/info/explain.h"
#include "tools/info/picture.h"
#include "topology/discovery.h"
#include "transport/network/ucx.h"

namespace convoy::info {
namespace {

constexpr const char* kUsage = R"(Usage: convoy-info [OPTION]...
Shows what Convoy finds on this node: back ends, settings and topology. It needs no mpirun.

  --topology FILE       take the node from an hwloc XML file (default: CONVOY_TOPOLOGY, or this one)
  --dot                 instead, draw the node for Graphviz: convoy-info --dot | dot -Tsvg
  --explain COLLECTIVE  instead, show the plan for a call without running it
  --size BYTES          of a rank's larger buffer in that call (default: 16M)
  --cluster SHAPE       its ranks on each node: 8+8+3, or 4x8 for 4 nodes of 8 (default: a rank for
                        each GPU of one node)
  --link KIND           gpu, pinned or host (default: gpu)
  --help, --version     show this, or the version
)";

struct Request {
  std::string topology;
  Question question;
  bool dot = false;
  bool explain = false;
  bool help = false;
  bool version = false;
};

std::vector<int> parse_cluster(const std::string& words) {
  constexpr uint64_t kMaxInAll = 1 << 17;
  std::vector<int> nodes;
  uint64_t ranks = 0;
  for (const std::string& term : split(words, "+")) {
    const size_t times = term.find('x');
    const uint64_t count = times == std::string::npos ? 1 : parse_number(term.substr(0, times));
    const uint64_t size = parse_number(term.substr(times + 1));
    if (size == 0 || size > coll::kMaxRanks) {
      fail("a node takes from 1 to ", coll::kMaxRanks, " ranks, not ", size);
    }
    ranks += std::min(count, kMaxInAll + 1) * size;
    if (ranks > kMaxInAll) fail("'", words, "' is more than ", kMaxInAll, " ranks");
    nodes.insert(nodes.end(), count, static_cast<int>(size));
  }
  if (nodes.empty()) fail("'", words, "' has no node");
  return nodes;
}

coll::Link parse_link(const std::string& words) {
  for (const coll::Link link : {coll::Link::gpu, coll::Link::pinned, coll::Link::host}) {
    if (tidy(words) == name(link)) return link;
  }
  fail("'", words, "' is not one of gpu, pinned, host");
}

Request parse_request(char** argv) {
  Request request;
  // Any part of a question asks it.
  const auto question = [&]() -> Question& {
    request.explain = true;
    return request.question;
  };
  using tools::Option;
  using Value = const std::string&;
  tools::read_arguments(
      argv,
      {Option::flag("dot", request.dot), Option::flag("help", request.help),
       Option::flag("version", request.version),
       Option::with_value("topology", [&](Value value) { request.topology = value; }),
       Option::with_value(
           "explain", [&](Value value) { question().collective = tools::parse_collective(value); }),
       Option::with_value(
           "size", [&](Value value) { question().bytes = tools::parse_size(value, 1024 * kGiB); }),
       Option::with_value("cluster", [&](Value value) { question().nodes = parse_cluster(value); }),
       Option::with_value("link", [&](Value value) { question().link = parse_link(value); })});
  if (request.dot && request.explain) fail("--dot and --explain exclude each other");
  return request;
}

void row(const std::string& label, const std::string& value) {
  std::string line = text("  ", std::left, std::setw(22), label, value);
  std::cout << line.erase(line.find_last_not_of(' ') + 1) << "\n";
}

std::string describe_ucx() {
  const auto [ucx, refusal] = transport::Ucx::start({}, "");
  if (!ucx) return "no: " + refusal;
  const transport::Ucx::Facts& facts = ucx->facts();
  return text(facts.version, facts.beyond_tcp ? ", with RDMA" : ", TCP only",
              facts.device_memory != 0 ? ", built for device memory" : ", host memory only");
}

void print_back_ends() {
  const std::string no_hwloc = topology::hwloc_trouble();
  std::cout << "Convoy " PACKAGE_VERSION "\n\nBack ends\n";
  row("built for", CONVOY_MPIS);
  row("host", "yes");
  for (const gpu::Vendor vendor : gpu::kVendors) {
    const std::string refusal = gpu::start_driver(vendor);
    row(name(vendor), refusal.empty() ? "yes" : "no: " + refusal);
  }
  for (const gpu::ccl::Kind kind : gpu::ccl::kKinds) {
    const auto [library, refusal] = gpu::ccl::Library::load(kind);
    row(name(kind), library != nullptr ? library->version() : "no: " + refusal);
  }
  row("UCX", describe_ucx());
  row("hwloc", no_hwloc.empty() ? "yes" : "no: " + no_hwloc);
  std::cout << "\nSettings\n";
  for (const Setting& setting : setting_table()) row(setting.name, setting.value_in(settings()));
  std::cout << "\n";
}

void run(Request request) {
  if (request.help || request.version) {
    std::cout << (request.help ? kUsage : "convoy-info " PACKAGE_VERSION "\n");
    return;
  }
  engine::default_options();  // a bad setting ends it before any output
  for (const gpu::Vendor vendor : gpu::kVendors) gpu::start_driver(vendor);
  const topology::Machine machine =
      request.topology.empty() ? topology::own_machine() : topology::read_machine(request.topology);
  if (request.dot) return draw_machine(machine, std::cout);
  if (request.explain) {
    const int gpus = static_cast<int>(machine.gpus.size());
    if (request.question.nodes.empty()) request.question.nodes = {gpus > 0 ? gpus : 2};
    return explain(request.question, machine, std::cout);
  }
  print_back_ends();
  print_machine(machine, std::cout);
}

}  // namespace
}  // namespace convoy::info

int main(int /*argc*/, char** argv) {
  try {
    convoy::info::run(convoy::info::parse_request(argv));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << "convoy-info: " << error.what() << "\n";
    return convoy::tools::kBadUsage;
  }
}
