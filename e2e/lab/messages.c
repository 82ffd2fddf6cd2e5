/* An MPI job with messages of any size, which can wait for a test's commands.
 *
 *   messages COUNT BYTES [BEFORE [AFTER]]
 *
 * Every rank sends COUNT messages to the next rank, and each time waits for one
 * from the rank before it, so that no two share a packet. Rank 0 runs the shell
 * commands BEFORE and AFTER while all ranks are connected and none is sending.
 */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

/* MPI_Barrier would spin, and leave a guest's only processor no time for the command. */
static void meet(void)
{
	MPI_Request request;
	int done = 0;
	MPI_Ibarrier(MPI_COMM_WORLD, &request);
	while (MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done)
		usleep(20000);
}

static void run(int rank, const char *command)
{
	meet();
	if (rank == 0 && system(command) != 0)
		MPI_Abort(MPI_COMM_WORLD, 1);
	meet();
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	int rank, size, bytes = atoi(argv[2]);
	char *out = calloc(1, bytes), *in = calloc(1, bytes);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (argc > 3)
		run(rank, argv[3]);
	for (int left = atoi(argv[1]); left > 0; left--)
		MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0,
			     in, bytes, MPI_BYTE, (rank + size - 1) % size, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	if (argc > 4)
		run(rank, argv[4]);
	MPI_Finalize();
	return 0;
}
