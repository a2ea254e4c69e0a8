/* Convoy's optional C API. A program needs none of it to be served. */
#ifndef CONVOY_H
#define CONVOY_H

#ifdef __cplusplus
extern "C" {
#endif

/* What became of the last collective, or other call on GPU memory, that the calling thread made or
 * completed: "pass", "stage" or "engine", followed by details for people to read, as in "engine
 * bcube over gpu" or "stage: small". Empty if Convoy has seen none. The text is valid until the
 * thread calls this again. */
const char* convoy_last_route(void);

#ifdef __cplusplus
}
#endif

#endif
