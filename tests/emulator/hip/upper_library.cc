// Keeps the linker from dropping libamdhip64's need for the library beneath it.
extern "C" int hsa_init();
__attribute__((used)) static const auto kNeeded = hsa_init;
