/*
 * Queued messages (docs/internals/queues.md) between two ranks. Each has one slot for a send and
 * one for a receive, which it uses again and again, and may have a collective under way. A wait is
 * a launch, in which any part may take the next step.
 */
#define CHUNKS 3
#define LANES 2

#define SEND 0
#define RECEIVE 1
#define COLLECTIVE 2
#define PEER (1 - me)
#define COUNT(launch, chunks) ((launch) * 4 + (chunks))
#define PLACE(rank, chunk) ((rank) * LANES + (chunk) % LANES)

byte envelope[2];  /* at the receiver: the first launch of the send */
byte buffer[2 * LANES], has_written[2 * LANES], has_read[2 * LANES];
bool has_entered[2];
byte program;

#ifdef WITHOUT_SERVING_ALL
#define SERVES(part) (is_busy[part] && awaited == part)
#else
#ifdef WITHOUT_SHARED_LAUNCHES
#define SERVES(part) (is_busy[part] && (part != COLLECTIVE || awaited == part))
#else
#define SERVES(part) is_busy[part]
#endif
#endif

#ifdef WITHOUT_READ_FLAGS
#define IS_FREE(chunk) true
#else
#define IS_FREE(chunk) ((chunk) < LANES || has_read[PLACE(me, chunk)] >= COUNT(first, (chunk) - LANES + 1))
#endif
#ifdef WITHOUT_LAST_READS
#define LAST_SENT CHUNKS
#else
#define LAST_SENT (CHUNKS + LANES)
#endif
#ifdef WITHOUT_WRITTEN_FLAGS
#define HAS_COME true
#else
#define HAS_COME (has_written[PLACE(PEER, got)] >= COUNT(matched, got + 1))
#endif
#ifdef WITHOUT_TAKING
#define IS_NEW (envelope[me] != 0)
#else
#define IS_NEW (envelope[me] != taken)
#endif
#ifdef WITHOUT_SUSPENDING
#define MAY_END (!is_busy[awaited] && !is_busy[COLLECTIVE])
#else
#define MAY_END (!is_busy[awaited])
#endif

inline start(part) {
  d_step {
    is_busy[part] = true;
    if
    :: part == SEND -> first = 0; sent = 0; sends++
    :: part == RECEIVE -> matched = 0; got = 0; receives++
    :: else
    fi
  }
}

inline wait(part) {
  d_step { awaited = part; launch++ }
  do
  :: d_step { SERVES(SEND) && first == 0 -> first = launch; envelope[PEER] = launch }
  :: SERVES(SEND) && first != 0 && IS_FREE(sent) ->
     if
     :: sent < CHUNKS -> buffer[PLACE(me, sent)] = COUNT(sends, sent); has_written[PLACE(me, sent)] = COUNT(first, sent + 1)
     :: else
     fi;
     d_step { sent++; is_busy[SEND] = sent < LAST_SENT }
  :: d_step { SERVES(RECEIVE) && matched == 0 && IS_NEW -> matched = envelope[me]; taken = matched }
  :: SERVES(RECEIVE) && matched != 0 && HAS_COME ->
     assert(buffer[PLACE(PEER, got)] == COUNT(receives, got));
     d_step { has_read[PLACE(PEER, got)] = COUNT(matched, got + 1); got++; is_busy[RECEIVE] = got < CHUNKS }
  :: d_step { SERVES(COLLECTIVE) && !has_entered[me] -> has_entered[me] = true }
  :: d_step { SERVES(COLLECTIVE) && has_entered[me] && has_entered[PEER] -> is_busy[COLLECTIVE] = false }
  :: MAY_END -> break
  od
}

inline exchange() {
  start(RECEIVE); start(SEND);
  if
  :: wait(SEND); wait(RECEIVE)
  :: wait(RECEIVE); wait(SEND)
  fi
}
inline blocking(part) { start(part); wait(part) }

proctype rank(byte me) {
  bool is_busy[3];
  byte awaited, launch, first, sent, sends, matched, taken, got, receives;
  if
  :: program == 0 -> exchange(); exchange()
  /* Rank 1 must do its part of the collective while it waits for a message. */
  :: program == 1 && me == 0 -> blocking(COLLECTIVE); blocking(SEND)
  :: program == 1 && me == 1 -> start(COLLECTIVE); blocking(RECEIVE); wait(COLLECTIVE)
  /* And here that wait must end without it. */
  :: program == 2 && me == 0 -> blocking(SEND); blocking(SEND); blocking(COLLECTIVE)
  :: program == 2 && me == 1 -> start(COLLECTIVE); blocking(RECEIVE); blocking(RECEIVE); wait(COLLECTIVE)
  fi
}

init {
  atomic {
    select (program : 0 .. 2);
    run rank(0); run rank(1)
  }
}
