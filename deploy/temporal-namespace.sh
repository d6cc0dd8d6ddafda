#!/bin/sh
# Makes the namespace TEMPORAL_NAMESPACE, with Weir's search attributes. Safe to repeat.
set -eu

operator() { temporal operator "$@" --address "$TEMPORAL_ADDRESS" --namespace "$TEMPORAL_NAMESPACE"; }

prepare() {
	operator namespace describe >/dev/null 2>&1 ||
		operator namespace create --retention 720h ||
		return
	operator search-attribute create \
		--name WeirStatus --type Keyword \
		--name WeirIntegrity --type Keyword \
		--name WeirConfidentiality --type Keyword
}

# The server listens a little before it serves, and learns of a new namespace a little after it is made.
for _ in $(seq 30); do
	prepare && exit
	sleep 2
done
exit 1
