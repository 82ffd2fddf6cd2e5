/* A job that grows while it runs.
 *
 *   spawn HOSTS PROGRAM ARG...
 *
 * Its one rank spawns a worker on each of two HOSTS ("a,b"), and waits for them.
 * HOSTS may also be the path, with a slash, of a hostfile of nodes to add to the job.
 * PROGRAM is this program again: as a worker, it swaps ARG MiB with the other.
 */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIB = 1 << 20 };
static char out[MIB], in[MIB];

static void work(int mebibytes)
{
	int rank;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < mebibytes; i++) {
		MPI_Sendrecv(out, MIB, MPI_BYTE, 1 - rank, 0, in, MIB, MPI_BYTE, 1 - rank, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		usleep(10000);
	}
}

int main(int argc, char **argv)
{
	MPI_Comm others;
	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&others);
	if (others == MPI_COMM_NULL) {
		MPI_Info where;
		MPI_Info_create(&where);
		MPI_Info_set(where, strchr(argv[1], '/') ? "add-hostfile" : "host", argv[1]);
		MPI_Comm_spawn(argv[2], argv + 3, 2, where, 0, MPI_COMM_SELF, &others, MPI_ERRCODES_IGNORE);
	} else {
		work(atoi(argv[1]));
	}
	MPI_Barrier(others);
	MPI_Comm_disconnect(&others);
	MPI_Finalize();
	return 0;
}
