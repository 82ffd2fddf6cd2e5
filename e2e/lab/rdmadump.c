/* Prints RDMA netlink's answers about the only adapter, for guests/capture.sh.
 * Each message is one line: /netlink/COMMAND:PAYLOAD, with the payload in hexadecimal.
 */
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static struct {
	struct nlmsghdr header;
	struct nlattr attribute;
	__u32 device;
} request = {
	.header = {.nlmsg_len = sizeof request, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
	.attribute = {.nla_len = NLA_HDRLEN + sizeof(__u32), .nla_type = RDMA_NLDEV_ATTR_DEV_INDEX},
};

static void dump(int fd, int command)
{
	static __u32 buffer[1 << 14];
	request.header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	send(fd, &request, sizeof request, 0);
	for (int left; (left = recv(fd, buffer, sizeof buffer, 0)) > 0;) {
		for (struct nlmsghdr *m = (void *)buffer; NLMSG_OK(m, left); m = NLMSG_NEXT(m, left)) {
			unsigned char *payload = NLMSG_DATA(m);
			if (m->nlmsg_type == NLMSG_DONE)
				return;
			if (m->nlmsg_type == NLMSG_ERROR)
				exit(1);
			/* A device's first attribute is its index. */
			if (command == RDMA_NLDEV_CMD_GET)
				memcpy(&request.device, payload + NLA_HDRLEN, sizeof request.device);
			printf("/netlink/%d:", command);
			for (unsigned i = 0; i < NLMSG_PAYLOAD(m, 0); i++)
				printf("%02x", payload[i]);
			putchar('\n');
		}
	}
	exit(1);
}

int main(void)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	dump(fd, RDMA_NLDEV_CMD_GET);
	dump(fd, RDMA_NLDEV_CMD_RES_PD_GET);
	dump(fd, RDMA_NLDEV_CMD_RES_QP_GET);
	dump(fd, RDMA_NLDEV_CMD_RES_CM_ID_GET);
	return 0;
}
