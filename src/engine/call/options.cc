#include "engine/call/options.h"

#include "coll/tuning_file.h"

namespace convoy::engine {
namespace {

Options options_from(const Settings& given) {
  Options options;
  options.backend = given.backend;
  options.device_flags = given.device_flags;
  options.timeout = given.timeout.count;
  const char* setting = "CONVOY_TUNING: ";
  try {
    if (!given.tuning.name.empty()) coll::read_tuning_file(given.tuning.name, options.selection);
    setting = "CONVOY_ALGORITHM: ";
    options.selection.put_first(coll::Selection::parse(given.algorithm));
  } catch (const Error& error) {
    fail(setting, error.what());
  }
  return options;
}

}  // namespace

const std::shared_ptr<const Options>& default_options() {
  static const auto* const instance =
      new std::shared_ptr<const Options>(std::make_shared<Options>(options_from(settings())));
  return *instance;
}

}  // namespace convoy::engine
