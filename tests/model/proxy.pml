/*
 * A kernel and its proxy (src/engine/run/proxy.h), on each of two nodes, in a sum in place. In each
 * turn the kernel fills a send slot, and then adds what has come for the round before. It starts
 * before the nodes have voted, and the vote may go against it.
 */
#define ROUNDS 4
#define LANES 2

#define PEER (1 - me)
#define LANE(node, round) ((node) * LANES + (round) % LANES)

byte send_slot[2 * LANES], receive_slot[2 * LANES];
byte filled[2], added[2];             /* rounds, as the kernel tells its proxy */
byte sent[2], posted[2], received[2]; /* as the network has them */
byte may_fill[2], may_add[2];         /* as the proxy tells its kernel */
bool has_voted[2], is_refuted;

#ifdef WITHOUT_VOTE
#define IS_CONFIRMED true
#else
#define IS_CONFIRMED (has_voted[PEER] && !is_refuted)
#endif
#ifdef WITHOUT_KERNELS_WORD
#define IS_FILLED true
#else
#define IS_FILLED (sent[me] < filled[me])
#endif
#ifdef WITHOUT_COMPLETION
#define OVER sent[me]
#else
#define OVER (added[me] < sent[me] -> added[me] : sent[me])
#endif

proctype kernel(byte me) {
  byte turn;
  for (turn : 0 .. ROUNDS) {
    if
    :: turn < ROUNDS ->
#ifndef WITHOUT_LANE_WAIT
       turn < LANES || may_fill[me] > turn;
#endif
       send_slot[LANE(me, turn)] = turn + 1;
       filled[me] = turn + 1
    :: else
    fi;
    if
    :: turn > 0 ->
       if
#ifdef WITHOUT_RECEIVE_WAIT
       :: !is_refuted
#else
       :: may_add[me] >= turn
#endif
       :: is_refuted && has_voted[PEER] -> goto parks
       fi;
       /* This overwrites the input, which another way to run the call would need. */
       assert(!is_refuted && receive_slot[LANE(me, turn - 1)] == turn);
       added[me] = turn
    :: else
    fi
  }
parks:
  skip
}

proctype proxy(byte me) {
  has_voted[me] = true;
end:
  do
  :: d_step { IS_CONFIRMED && posted[me] < ROUNDS && posted[me] < OVER + LANES -> posted[me]++; may_fill[me] = posted[me] }
  :: d_step {
       IS_CONFIRMED && IS_FILLED && sent[me] < posted[PEER] ->
       receive_slot[LANE(PEER, sent[me])] = send_slot[LANE(me, sent[me])];
       sent[me]++;
       received[PEER]++
     }
  :: d_step { may_add[me] < received[me] -> may_add[me] = received[me] }
  od
}

init {
  atomic {
    if
    :: is_refuted = true
    :: skip
    fi;
    run kernel(0); run kernel(1); run proxy(0); run proxy(1)
  }
}
