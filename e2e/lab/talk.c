/* Known traffic without MPI: the rank of a stand-in launcher, or a bystander.
 *
 *   talk HOST PORT MIB [udp]
 *
 * On HOST itself it takes one TCP connection and reads it to its end. Anywhere
 * else it connects to HOST and sends MIB MiB. With "udp" both ends also keep a
 * UDP socket open, as a UDP provider would. It waits a second between connecting
 * and sending, or TALK_WAIT seconds.
 */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static char buffer[1 << 20];

int main(int argc, char **argv)
{
	struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *host;
	if (argc < 4 || getaddrinfo(argv[1], argv[2], &hints, &host) != 0)
		return 2;
	if (argc > 4)
		socket(AF_INET, SOCK_DGRAM, 0);
	int one = 1, fd = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &one, sizeof one);
	if (bind(fd, host->ai_addr, host->ai_addrlen) == 0) {
		listen(fd, 1);
		alarm(60);
		for (fd = accept(fd, NULL, NULL); read(fd, buffer, sizeof buffer) > 0;)
			;
		return 0;
	}
	for (int tries = 0; connect(fd, host->ai_addr, host->ai_addrlen) != 0; usleep(50000))
		if (++tries == 600)
			return perror("connect"), 1;
	/* Real ranks compute for a while too. */
	sleep(getenv("TALK_WAIT") ? atoi(getenv("TALK_WAIT")) : 1);
	for (int left = atoi(argv[3]); left > 0; left--)
		if (write(fd, buffer, sizeof buffer) != sizeof buffer)
			return perror("write"), 1;
	shutdown(fd, SHUT_WR);
	return read(fd, buffer, 1) != 0;
}
