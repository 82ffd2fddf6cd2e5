#!/bin/sh
# Prints the number of each signal that it gets, until its standard input closes.
# SIGNALS holds the numbers of the signals to report.
for signal in $SIGNALS; do
	# shellcheck disable=SC2064 # Each trap must hold its own number.
	trap "echo $signal; interrupted=1" "$signal"
done
# A signal makes read fail, just as the end of the input does.
while true; do
	interrupted=
	read -r _ || [ -n "$interrupted" ] || break
done
