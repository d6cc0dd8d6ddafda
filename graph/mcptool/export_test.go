package mcptool

import "github.com/weir/weir/internal/adapter/mcpclient"

// Client lets tests list a server's tools.
func Client(s *Server) *mcpclient.Server { return s.client }
