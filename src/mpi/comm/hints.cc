#include "mpi/comm/hints.h"

#include <charconv>

#include "base/log.h"
#include "base/numbers.h"
#include "base/words.h"
#include "gpu/discovery/runtimes.h"
#include "mpi/comm/memory_kinds.h"
#include "mpi/pmpi/errors.h"

namespace convoy::mpi {
namespace {

using engine::Options;

struct Hint {
  const char* key;
  void (*parse)(const std::string& words, Options& options);
  std::string (*show)(const Options& options);
};

// As C's %p and Python's hex() write it.
std::optional<uintptr_t> parse_handle(const std::string& words) {
  uintptr_t handle = 0;
  if (words == "(nil)") return handle;
  if (words.rfind("0x", 0) != 0) return std::nullopt;
  const char* end = words.data() + words.size();
  const auto [stop, error] = std::from_chars(words.data() + 2, end, handle, 16);
  return error == std::errc{} && stop == end ? std::optional(handle) : std::nullopt;
}

void parse_stream(const std::string& given, Options& o) {
  o.stream_name = tidy(given);
  o.stream = gpu::ProgramStream::default_stream();
  if (o.stream_name == "default") return;
  if (o.stream_name == "none") {
    o.stream = gpu::ProgramStream::none();
    return gpu::let_calls_follow_no_stream();
  }
  const std::optional<uintptr_t> number = parse_handle(o.stream_name);
  if (!number)
    fail("'", given, "' is not default, none, or a stream's handle such as 0x55d0c8a3e2b0");
  o.stream_name = text("0x", std::hex, *number);
  if (*number < gpu::kLastSpecialStream) return;
  auto* handle = reinterpret_cast<gpu::Handle>(*number);
  gpu::Device* owner = gpu::owner_of_stream(handle);
  if (owner == nullptr) fail("no GPU driver of this process knows the stream ", o.stream_name);
  o.stream = *number == gpu::kLastSpecialStream ? gpu::ProgramStream::per_thread(handle)
                                                : gpu::ProgramStream::named(handle, *owner);
}

void parse_enqueue(const std::string& words, Options& o) {
  o.enqueues_all = tidy(words) == "all";
  try {
    o.enqueues = o.enqueues_all || parse_switch(words);
  } catch (const Error& error) {
    fail(error.what(), ", all");
  }
}

std::string show_switch(bool on) { return on ? "true" : "false"; }

constexpr std::array<Hint, 6> kHints = {{
    {"convoy_backend", [](const std::string& words, Options& o) { parse(words, o.backend); },
     [](const Options& o) { return show(o.backend); }},
    // An info cannot hold an empty value.
    {"convoy_algorithm",
     [](const std::string& words, Options& o) {
       o.algorithm = tidy(words) == "auto" ? "" : tidy(words);
       o.selection = engine::default_options()->selection;
       o.selection.put_first(coll::Selection::parse(o.algorithm));
     },
     [](const Options& o) { return o.algorithm.empty() ? "auto" : o.algorithm; }},
    {"convoy_timeout",
     [](const std::string& words, Options& o) { o.timeout = parse_seconds(words); },
     [](const Options& o) { return text(o.timeout); }},
    {"convoy_high_priority",
     [](const std::string& words, Options& o) { o.urgent = parse_switch(words); },
     [](const Options& o) { return show_switch(o.urgent); }},
    {"convoy_stream", parse_stream,
     [](const Options& o) {
       return o.stream_name.empty() ? show(settings().stream) : o.stream_name;
     }},
    {"convoy_enqueue", parse_enqueue,
     [](const Options& o) { return o.enqueues_all ? "all" : show_switch(o.enqueues); }},
}};

const Hint* hint_named(const std::string& key) {
  std::vector<std::string> keys;
  for (const Hint& hint : kHints) {
    if (key == hint.key) return &hint;
    keys.emplace_back(hint.key);
  }
  // MPI ignores keys that it does not know, and so must Convoy.
  if (tidy(key).rfind("convoy_", 0) == 0) {
    say_once(text("the info key ", key, " is ignored", suggestion(key, keys)));
  }
  return nullptr;
}

// The time-out of one rank's environment may differ from another's, and so may any stream.
uint64_t fingerprint_of(const Hint& hint, const Options& options) {
  if (&hint == &kHints[1]) return options.selection.fingerprint();
  if ((&hint == &kHints[2] && !options.has_own_timeout) || &hint == &kHints[4]) return 0;
  return fingerprint(hint.show(options));
}

}  // namespace

std::shared_ptr<const Options> read_hints(MPI_Info info, std::shared_ptr<const Options> before) {
  int keys = 0;
  if (info != MPI_INFO_NULL) PMPI_Info_get_nkeys(info, &keys);
  std::shared_ptr<Options> after;
  for (int i = 0; i < keys; ++i) {
    std::array<char, MPI_MAX_INFO_KEY + 1> key{};
    PMPI_Info_get_nthkey(info, i, key.data());
    const Hint* hint = hint_named(key.data());
    if (hint == nullptr) continue;
    if (!after) after = std::make_shared<Options>(*before);
    try {
      hint->parse(value_in(info, key.data()).value_or(""), *after);
      after->has_own_timeout |= hint == &kHints[2];
    } catch (const Error& error) {
      throw MpiError(MPI_ERR_INFO_VALUE, text(hint->key, ": ", error.what()));
    }
  }
  // It is about this rank's own buffers, so the ranks need not agree.
  if (const auto kinds = value_in(info, memory_kinds::kAsserted)) {
    if (!after) after = std::make_shared<Options>(*before);
    after->memory_kinds = *kinds;
  }
  return after ? after : std::move(before);
}

void write_hints(const Options& options, MPI_Info info) {
  for (const Hint& hint : kHints) {
    check(PMPI_Info_set(info, hint.key, hint.show(options).c_str()), "MPI_Info_set");
  }
  if (memory_kinds::are_on_host(options.memory_kinds))
    check(PMPI_Info_set(info, memory_kinds::kAsserted, options.memory_kinds.c_str()),
          "MPI_Info_set");
}

uint64_t fingerprint_of(const Options& options) {
  if (&options == engine::default_options().get()) return 0;
  uint64_t own = 0;
  uint64_t usual = 0;
  for (const Hint& hint : kHints) {
    own = mix(own, fingerprint_of(hint, options));
    usual = mix(usual, fingerprint_of(hint, *engine::default_options()));
  }
  return own ^ usual;
}

void require_agreement(const Bootstrap& ranks, const Options& options,
                       const std::string& error_text) {
  struct {
    FirstError first_error;
    std::array<Spread, kHints.size()> hints;
  } all{FirstError::of(ranks.rank(), !error_text.empty()), {}};
  for (size_t i = 0; i < kHints.size(); ++i) all.hints[i].set(fingerprint_of(kHints[i], options));
  ranks.combine(Fold::max, all);

  if (!error_text.empty()) throw MpiError(MPI_ERR_INFO_VALUE, error_text);
  if (all.first_error.exists()) {
    throw MpiError(MPI_ERR_INFO_VALUE,
                   text("rank ", all.first_error.rank(), " gave a bad value for a convoy_ key"));
  }
  for (size_t i = 0; i < kHints.size(); ++i) {
    if (!all.hints[i].differs()) continue;
    throw MpiError(MPI_ERR_INFO_VALUE,
                   text(kHints[i].key, " differs between ranks (here it is '",
                        kHints[i].show(options), "'). Give every rank the same value."));
  }
}

}  // namespace convoy::mpi
