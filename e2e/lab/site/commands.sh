#!/bin/bash
# Runs the scripts that lab.sh queues for this guest. For queue/NAME.USER it runs
# NAME as that user, and leaves NAME.out, NAME.err and, last, the status in NAME.rc.
control=/shared/ctl/$HOSTNAME
shopt -s nullglob
# Starting a process is slow under emulation, so this waits on a silent pipe instead of running sleep.
mkfifo /run/silent
touch "$control/up"
while :; do
  read -rt 0.1 <> /run/silent
  for request in "$control"/queue/*; do
    rm "$request"
    user=${request##*.}
    name=${request/queue\//}
    name=${name%.*}
    {
      # UCX hangs on Soft-RoCE unless its check of the destination GID is off.
      # shellcheck disable=SC2016 # $0 is the inner shell's.
      setpriv --reuid="$user" --regid="$user" --init-groups --reset-env \
        env UCX_UD_VERBS_ETH_DGID_CHECK=n UCX_WARN_UNUSED_ENV_VARS=n \
        bash -c 'cd; . "$0"' "$name" > "$name.out" 2> "$name.err" < /dev/null
      echo $? > "$name.tmp"
      mv "$name.tmp" "$name.rc"
    } &
  done
done
