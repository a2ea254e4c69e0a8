/* Linked into a program, this keeps libconvoy.so among its libraries, wherever that stands on the
 * command line. It does the work of --no-as-needed, which pkg-config cannot hand to nvcc. */
const char* convoy_last_route(void);

__attribute__((used)) static const char* (*const anchor)(void) = convoy_last_route;
