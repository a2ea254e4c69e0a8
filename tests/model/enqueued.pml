/*
 * The protocol of gpu/kernels/enqueued.h: calls that follow each other without a vote. A call is a
 * broadcast from rank 0, whose root could run ahead, or an exchange among all. A packet stands for
 * flags and scratch too, which tests/model/flags.pml covers within a call. Calls use one of two places
 * in the inbox, so that the other may go stale.
 */
#define RANKS 3
#define CALLS 16
#define CYCLE 8 /* of the epoch, which is 0 in the seventh call */

#define EPOCH(call) (((call) + CYCLE - 6) % CYCLE)
#define IS_TIME_TO_WIPE (EPOCH(calls) == CYCLE - 2 || EPOCH(calls) == CYCLE - 5)
#ifdef WITHOUT_HALVES
#define HALF(call) 0
#else
#define HALF(call) ((call) % 2)
#endif
#define PLACE(call) ((call) % CYCLE == 6 || (call) % CYCLE == 7)
#define SLOT(owner, half, place, writer) ((((owner) * 2 + (half)) * 2 + (place)) * RANKS + (writer))
#define OWN(writer) SLOT(me, HALF(calls), PLACE(calls), writer)
#define NEXT ((me + 1) % RANKS)
#define LAST ((me + 2) % RANKS)
#define SENDS(rank) ((rank) == 0 || (exchanges >> (calls % 3)) % 2)

byte epochs[RANKS * 4 * RANKS], data[RANKS * 4 * RANKS];
byte entered[RANKS * RANKS];
byte exchanges; /* a bit for each call in three */

inline send_to(peer) {
  atomic {
    epochs[SLOT(peer, HALF(calls), PLACE(calls), me)] = EPOCH(calls);
    data[SLOT(peer, HALF(calls), PLACE(calls), me)] = calls + 1
  }
}
inline receive_from(peer) {
  if
  :: SENDS(peer) -> epochs[OWN(peer)] == EPOCH(calls); assert(data[OWN(peer)] == calls + 1)
  :: else
  fi
}
inline announce() { entered[NEXT * RANKS + me] = calls + 1; entered[LAST * RANKS + me] = calls + 1 }

proctype rank(byte me) {
  byte calls, i;
  for (calls : 0 .. CALLS - 1) {
    if
    :: IS_TIME_TO_WIPE ->
#ifdef WITHOUT_SILENCE
       announce();
#endif
#ifndef WITHOUT_WIPING
       d_step {
         for (i : 0 .. 2 * RANKS - 1) { epochs[SLOT(me, HALF(calls + 1), 0, i)] = EPOCH(calls - 1) }
         i = 0
       }
#endif
       skip
    :: else -> announce()
    fi;
#ifndef WITHOUT_CREDIT
    entered[me * RANKS + NEXT] >= calls && entered[me * RANKS + LAST] >= calls;
#endif
    if
    :: SENDS(me) -> send_to(NEXT); send_to(LAST)
    :: else
    fi;
    receive_from(NEXT);
    receive_from(LAST)
  }
}

init {
  atomic {
    select (exchanges : 0 .. 7);
    run rank(0); run rank(1); run rank(2)
  }
}
