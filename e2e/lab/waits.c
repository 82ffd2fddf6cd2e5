/* An MPI job that times its own wait for the network.
 *
 *   waits ring|lag|pairs|push ROUNDS BYTES PAUSE_MS
 *
 * In each round the ranks pause, as if computing, and then communicate:
 *   ring   each sends to the next, and waits for the one before
 *   lag    the same, but only rank 1 pauses, so that it is slow to read
 *   pairs  a ring with every other rank in turn, as in an all-to-all
 *   push   rank 0 sends BYTES to rank 1 in small messages, and only rank 1 pauses
 * Rank 0 prints the ranks' mean share of the run that was spent communicating.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SMALL = 32000 };

/* MPI_Waitall would spin, and take the processor that another rank needs. */
static void finish(int count, MPI_Request *requests)
{
	int done = 0;
	while (MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE), !done)
		usleep(100);
}

static void exchange(char *buffer, int bytes, int to, int from)
{
	MPI_Request requests[2];
	MPI_Irecv(buffer + bytes, bytes, MPI_CHAR, from, 0, MPI_COMM_WORLD, &requests[0]);
	MPI_Isend(buffer, bytes, MPI_CHAR, to, 0, MPI_COMM_WORLD, &requests[1]);
	finish(2, requests);
}

int main(int argc, char **argv)
{
	int rank, size;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (argc != 5)
		MPI_Abort(MPI_COMM_WORLD, 2);
	int push = !strcmp(argv[1], "push"), lag = !strcmp(argv[1], "lag");
	int steps = strcmp(argv[1], "pairs") ? 1 : size - 1;
	int rounds = atoi(argv[2]), bytes = atoi(argv[3]), pause = atoi(argv[4]);
	char *buffer = calloc(2, bytes);
	double began = MPI_Wtime(), waited = 0, sum;
	for (int round = 0; round < rounds; round++) {
		if (rank == 1 || !(push || lag))
			usleep(pause * 1000);
		double before = MPI_Wtime();
		for (int left = bytes; push && left > 0; left -= SMALL)
			exchange(buffer, left < SMALL ? left : SMALL, rank == 0 ? 1 : MPI_PROC_NULL, rank == 1 ? 0 : MPI_PROC_NULL);
		for (int step = 1; !push && step <= steps; step++)
			exchange(buffer, bytes, (rank + step) % size, (rank + size - step) % size);
		waited += MPI_Wtime() - before;
	}
	waited /= (MPI_Wtime() - began) * size;
	MPI_Reduce(&waited, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0)
		printf("waited %.2f\n", sum);
	MPI_Finalize();
	return 0;
}
