package devstack

import (
	"github.com/weir/weir/worker"
	"github.com/weir/weir/worker/a2a"
	"github.com/weir/weir/worker/agui"
)

// protocols are those that the weir command serves beside the plain HTTP API.
var protocols = []worker.Protocol{a2a.Protocol(a2a.Config{}), agui.Protocol()}
