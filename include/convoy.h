/* Convoy's optional C API. A program needs none of it to be served. convoy(3) describes it. */
#ifndef CONVOY_H
#define CONVOY_H

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Datatypes and an op for all of MPI's reductions, in any memory, once MPI is initialised. Halves
 * are reduced as floats and rounded once. CONVOY_AVG takes floating-point types. Do not free them.
 */
#define CONVOY_FLOAT16 (convoy_float16())
#define CONVOY_BFLOAT16 (convoy_bfloat16())
#define CONVOY_AVG (convoy_avg())
MPI_Datatype convoy_float16(void);
MPI_Datatype convoy_bfloat16(void);
MPI_Op convoy_avg(void);

/* Reduces an array of sizes[0] by sizes[1] by ... elements, in C order, multiplies the result by
 * `scale`, and splits it evenly along dimension `split`. Each rank receives its part, in C order.
 * Returns an MPI error code. */
int convoy_reduce_scatter(const void* send, void* receive, int dimensions, const int64_t sizes[],
                          int split, MPI_Datatype type, MPI_Op op, double scale, MPI_Comm comm);

/* What became of the last collective, or other call on GPU memory, that the calling thread made or
 * completed: "pass", "stage" or "engine", followed by details for people to read, as in "engine
 * bcube over gpu" or "stage: small". Empty if Convoy has seen none. The text is valid until the
 * thread calls this again. */
const char* convoy_last_route(void);

#ifdef __cplusplus
}
#endif

#endif
