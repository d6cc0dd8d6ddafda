// Package agui serves graphs to chat front ends that speak AG-UI 1.0. Put
// [Protocol] in worker.Config.Protocols. A program that does not import this
// package links none of it. See docs/ag-ui.md.
package agui

import (
	adapter "github.com/weir/weir/internal/gateway/agui"
	"github.com/weir/weir/worker"
)

// Protocol serves each graph G at POST /G/ag-ui, to callers with the scope G:invoke.
func Protocol() worker.Protocol { return adapter.Routes }
