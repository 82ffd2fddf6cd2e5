#!/bin/sh
# Runs on each node as: sh -c SCRIPT /path/to/ibwrap --agent ...
#
# It starts the agent if the same ibwrap is there, and says so if not. Either
# way it stays until it is told to go, and exits 0: most launchers end every
# process when one fails, and Hydra does when it cannot signal one.
#
# script.go joins these lines into one, which a csh login shell passes on whole.
# So each line holds one command or keyword, a comment has a line of its own,
# and a space follows any "!".
told=
trap "" USR2 INT
# A background command would otherwise get /dev/null as its input.
exec 3<&0
"$0" "$@" <&3 &
agent=$!
trap 'told=1; kill -USR1 $agent' USR1
trap 'told=1; kill $agent' TERM
# Each signal interrupts the wait.
while wait $agent; status=$?; kill -0 $agent 2>/dev/null; do
	:
done
# Only after a failure is it worth starting the program again, to ask what it is.
if [ ! "$status" = "SERVED" ] && found=$("$0" --version 2>/dev/null </dev/null || :) && [ ! "$found" = "VERSION_LINE" ]; then
	echo "@iw1:absent:${SLURMD_NODENAME:-$(uname -n)}:$(echo "$found" | tr -cd "A-Za-z0-9. -" | cut -c1-40)\$"
fi
trap told=1 USR1 TERM
case "$*" in
*-stdin)
	while [ -z "$told" ] && read -r _; do
		:
	done
	;;
*)
	# The echo fails once nobody reads the launcher's output.
	while [ -z "$told" ] && echo; do
		sleep 2 >/dev/null 2>&1 &
		wait
	done
	;;
esac
exit 0
