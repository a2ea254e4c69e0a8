CC = mpicc
LDLIBS = -lcuda

aware: aware.c
