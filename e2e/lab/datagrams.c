/* Known traffic over UDP, for which the kernel keeps no count per socket.
 *
 *   datagrams HOST_A HOST_B MIB
 *
 * Run on both hosts, it sends MIB MiB to the other, after a second's pause.
 */
#include <netdb.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { DATAGRAM = 1024, PER_MIB = 1024 };
static char buffer[DATAGRAM];

int main(int argc, char **argv)
{
	struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM}, *a, *b;
	if (argc < 4 || getaddrinfo(argv[1], "7999", &hints, &a) != 0 || getaddrinfo(argv[2], "7999", &hints, &b) != 0)
		return 2;
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct addrinfo *other = b;
	if (bind(fd, a->ai_addr, a->ai_addrlen) != 0) {
		other = a;
		if (bind(fd, b->ai_addr, b->ai_addrlen) != 0)
			return 1;
	}
	sleep(1);
	for (long left = atol(argv[3]) * PER_MIB; left > 0; left--)
		sendto(fd, buffer, sizeof buffer, 0, other->ai_addr, other->ai_addrlen);
	sleep(1);
	return 0;
}
