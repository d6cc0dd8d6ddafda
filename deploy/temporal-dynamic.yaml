# Temporal's dynamic configuration. A run is a long chain of short steps, and
# each waits for this queue, which by default is read only 20 times a second.
history.transferProcessorMaxPollRPS:
  - value: 2000
