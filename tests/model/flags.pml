/*
 * The protocol of gpu/kernels/run.h and src/engine/run/device_executor.cc, for one stripe: blocks
 * wait only for their namesakes. scripts/check-kernels has Spin try every order of events, and
 * again without each safeguard, by defining the WITHOUT_ names.
 *
 * A call is of packets in one or two shots, or an allreduce, or a broadcast. In each round of an
 * allreduce, step 0 writes to the peers' scratch, step 1 combines into the rank's own, and step 2
 * reads that from the peers. A broadcast has only such a last step, in which rank 0 writes and the
 * others read; that root could run ahead.
 */
#define RANKS 3
#define LANES 2
#define ROUNDS 3
#define STEPS 3
#define CALLS 4
#define LAST_EPOCH 2

#define FLAG(round, signal) (epoch * 16 + (round) * 4 + (signal))
#define DATA (call * ROUNDS + round + 1)
#define PAIR(owner, writer) ((owner) * RANKS + (writer))
#define SLOTS (LANES * RANKS * RANKS)
#define SLOT(owner, writer) (round % LANES * RANKS * RANKS + PAIR(owner, writer))
#define EACH(peer) for (peer : 0 .. RANKS - 1)
#define BOTH(test) (test((me + 1) % RANKS) && test((me + 2) % RANKS))

byte scratch[SLOTS];
byte flags[RANKS * RANKS];
byte packet_epoch[2 * RANKS * RANKS], packet_data[2 * RANKS * RANKS];
byte call, epoch, voters, shots;
mtype = { packets, allreduce, broadcast };
mtype kind;
bool started[RANKS], finished[RANKS], left[RANKS];
bool one_gpu, gpu_taken; /* if the ranks share one, it runs a kernel at a time */

#ifdef WITHOUT_LANE_CREDIT
#define LANE_IS_FREE(peer) true
#else
#define LANE_IS_FREE(peer) (round < LANES || flags[PAIR(me, peer)] >= FLAG(round - LANES, STEPS))
#endif
#ifdef WITHOUT_SECOND_INBOX
#define PACKET(shot, owner, writer) PAIR(owner, writer)
#else
#define PACKET(shot, owner, writer) ((shot) * RANKS * RANKS + PAIR(owner, writer))
#endif
#define PAYLOAD(shot) (2 * DATA + (shot))
#define HAS_STARTED(peer) started[peer]
#define IS_RIGHT(peer) (packet_data[PACKET(step - 1, me, peer)] == PAYLOAD(step - 1))
#define HAS_SIGNALLED(peer) (flags[PAIR(me, peer)] >= FLAG(round, step))
#define HAS_ARRIVED(peer) (packet_epoch[PACKET(step - 1, me, peer)] == epoch)
#define HAS_FINISHED(peer) finished[peer]
#define IS_ROOT (kind == broadcast && me == 0)
#define FIRST_STEP (kind == broadcast -> STEPS - 1 : 0)
#define IS_READY                                       \
  (kind == packets -> step == 0 || BOTH(HAS_ARRIVED) : \
   (step == 0 || IS_ROOT -> BOTH(LANE_IS_FREE) :       \
    (kind == broadcast -> flags[PAIR(me, 0)] >= FLAG(round, STEPS) : BOTH(HAS_SIGNALLED))))

/* Stores stay in `held`, or land at once. Loads may see `seen`, which an acquire brings up to date. */
inline store(slot) {
  if
  :: lazy -> held[slot] = DATA
  :: else -> scratch[slot] = DATA
  fi
}
inline load(slot) { assert(scratch[slot] == DATA && seen[slot] == DATA) }
inline release() {
  for (i : 0 .. SLOTS - 1) {
    if
    :: held[i] != 0 -> scratch[i] = held[i]; held[i] = 0
    :: else
    fi
  }
  i = 0
}
inline acquire() {
  for (i : 0 .. SLOTS - 1) { seen[i] = scratch[i] }
  i = 0
}
inline forget() {
  for (i : 0 .. SLOTS - 1) { seen[i] = 0 }
  i = 0
}

inline work() {
  EACH(peer) {
    if
    :: peer != me && step == 0 -> assert(!left[peer]); store(SLOT(peer, me))
    :: peer != me && step == 1 -> load(SLOT(me, peer))
    :: peer == me && (step == 1 || IS_ROOT) -> store(SLOT(me, me))
    :: peer != me && step == 2 && (kind == allreduce || peer == 0) -> load(SLOT(peer, peer))
    :: else
    fi
  }
  peer = 0
}

inline send_to(other) {
  atomic {
    assert(!left[other]);
    if
    :: kind == packets ->
       packet_epoch[PACKET(step, other, me)] = epoch;
       packet_data[PACKET(step, other, me)] = PAYLOAD(step)
    :: else -> flags[PAIR(other, me)] = FLAG(round, step + 1)
    fi
  }
}

inline take_step() {
  if
  :: kind == packets && step < shots ->
     assert(step == 0 || BOTH(IS_RIGHT));
     send_to((me + 1) % RANKS); send_to((me + 2) % RANKS); step++
  :: kind == packets && step == shots -> atomic { assert(BOTH(IS_RIGHT)); round = ROUNDS; step = 0 }
  :: else ->
     d_step {
#ifndef WITHOUT_ACQUIRE
       acquire();
#endif
       work();
       forget()
     }
#ifndef WITHOUT_RELEASE
     d_step { release() }
#endif
     /* Nobody needs the last lanes again. */
     if
     :: step == STEPS - 1 && !IS_ROOT && round + LANES >= ROUNDS
     :: else -> send_to((me + 1) % RANKS); send_to((me + 2) % RANKS)
     fi;
     atomic {
       round = round + (step == STEPS - 1);
       step = (step == STEPS - 1 -> FIRST_STEP : step + 1)
     }
  fi
}

/* The last to vote sets the call up for all. */
inline vote() {
  atomic {
    voters++;
    if
    :: voters % RANKS == 0 ->
       shots = 0;
       if
       :: kind = packets; shots = 1
       :: kind = packets; shots = 2
       :: kind = allreduce
       :: kind = broadcast
       fi;
       d_step {
#ifndef WITHOUT_CLEARING
         for (i : 0 .. RANKS * RANKS - 1) {
           flags[i] = (epoch == LAST_EPOCH -> 0 : flags[i])
         }
         for (i : 0 .. 2 * RANKS * RANKS - 1) {
           packet_epoch[i] = (epoch == LAST_EPOCH -> 0 : packet_epoch[i])
         }
#endif
         /* An old packet's data is never right, so one value serves for all. */
         for (i : 0 .. 2 * RANKS * RANKS - 1) { packet_data[i] = 0 }
         EACH(i) { started[i] = false; finished[i] = false; left[i] = false }
         i = 0;
         epoch = epoch % LAST_EPOCH + 1;
         call++
       }
    :: else
    fi
  }
  voters >= RANKS * (calls + 1)
}

proctype rank(byte me; bool lazy) {
  byte calls, round, step, i, peer;
  byte held[SLOTS], seen[SLOTS];
  for (calls : 0 .. CALLS - 1) {
    vote();
    step = FIRST_STEP;
    do
    :: round == ROUNDS -> break
    /* A later launch that could only park again changes nothing, and would hide a deadlock. */
    :: atomic {
         round < ROUNDS && !gpu_taken && (!started[me] || (BOTH(HAS_STARTED) && IS_READY)) ->
         started[me] = true; gpu_taken = one_gpu
       }
       do
       :: round < ROUNDS && IS_READY -> take_step()
       :: round == ROUNDS -> break
#ifndef WITHOUT_PARKING
       :: break
#endif
       od;
       atomic { release(); gpu_taken = false }
    od;
    finished[me] = true;
#ifndef WITHOUT_LAST_WAIT
    kind == packets || BOTH(HAS_FINISHED);
#endif
    /* Another communicator may now have its scratch. */
    d_step {
      left[me] = true;
      for (round : 0 .. LANES - 1) { EACH(peer) { scratch[SLOT(me, peer)] = 0 } }
      round = 0; peer = 0
    }
  }
}

init {
  byte me;
  bool lazy;
  atomic {
    if :: one_gpu = true :: one_gpu = false fi;
    if :: lazy = true :: lazy = false fi;
    EACH(me) { run rank(me, lazy) }
  }
}
