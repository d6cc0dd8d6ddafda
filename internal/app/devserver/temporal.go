package devserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"
)

const (
	clusterName  = "active"
	readyTimeout = time.Minute
)

func (s *Server) startTemporal(ctx context.Context, cfg Config, db config.Persistence) error {
	// Temporal binds its ports by number, so another process can take one
	// after we find it free. The next attempt then picks another.
	var server temporal.Server
	var err error
	authorizer := s.authorizer(cfg.KeysURL)
	for range 3 {
		if server, err = s.newTemporal(cfg, db, authorizer); !errors.Is(err, errFatal) {
			break
		}
	}
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	s.temporal = server
	return awaitReady(ctx, s.InnerAddress)
}

// newTemporal picks the server's addresses, and makes it.
func (s *Server) newTemporal(cfg Config, db config.Persistence, authorizer []temporal.ServerOption) (_ temporal.Server, err error) {
	defer recoverFatal(&err)

	l, err := listen(cfg.Port)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	s.Address, s.InnerAddress = l.Addr().String(), l.Addr().String()
	ports := map[primitives.ServiceName]int{
		primitives.FrontendService: l.Addr().(*net.TCPAddr).Port,
		primitives.HistoryService:  freeport.MustGetFreePort(),
		primitives.MatchingService: freeport.MustGetFreePort(),
		primitives.WorkerService:   freeport.MustGetFreePort(),
	}
	ownClient := config.PublicClient{HostPort: s.Address}
	if cfg.KeysURL != "" { // The service that runs schedules has no token, so it gets a frontend of its own.
		port := freeport.MustGetFreePort()
		ports[primitives.InternalFrontendService], s.InnerAddress, ownClient = port, address(port), config.PublicClient{}
	}

	// With Temporal's usual gossip, a server started after a crash would wait
	// for its dead predecessor to leave the cluster.
	hosts := map[primitives.ServiceName]static.Hosts{}
	services := map[string]config.Service{}
	for service, port := range ports {
		hosts[service] = static.SingleLocalHost(address(port))
		services[string(service)] = config.Service{RPC: config.RPC{BindOnIP: loopback, GRPCPort: port}}
	}
	if err := l.Close(); err != nil {
		return nil, err
	}

	return temporal.NewServer(slices.Concat(authorizer, []temporal.ServerOption{
		temporal.ForServices(slices.Sorted(maps.Keys(services))),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(s.log),
		temporal.WithChainedFrontendGrpcInterceptors(endLongPolls(s.log.closing)),
		temporal.WithDynamicConfigClient(settings(cfg.DefaultSettings)),
		temporal.WithConfig(&config.Config{
			// A starved machine needs longer to start the services than Temporal allows by default.
			Global:       config.Global{Membership: config.Membership{MaxJoinDuration: time.Minute}},
			Services:     services,
			PublicClient: ownClient,
			Persistence:  db,
			ClusterMetadata: &cluster.Config{
				FailoverVersionIncrement: 10,
				MasterClusterName:        clusterName,
				CurrentClusterName:       clusterName,
				ClusterInformation: map[string]cluster.ClusterInformation{
					clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: s.InnerAddress},
				},
			},
		}),
	})...)
}

func settings(defaultTuning bool) dynamicconfig.StaticClient {
	// The version check would report this cluster to Temporal's makers.
	s := dynamicconfig.StaticClient{dynamicconfig.EnableServerVersionCheck.Key(): false}
	if defaultTuning {
		return s
	}
	// By default each internal queue is read 20 times a second at most, and
	// every step of a run waits for that.
	s[dynamicconfig.TransferProcessorMaxPollRPS.Key()] = 2000
	s[dynamicconfig.TimerProcessorMaxPollRPS.Key()] = 2000
	s[dynamicconfig.VisibilityProcessorMaxPollRPS.Key()] = 2000
	// By default a timer or a retry shorter than a second takes a second.
	s[dynamicconfig.TimerProcessorMaxTimeShift.Key()] = 50 * time.Millisecond
	// The UI and the CLI share one allowance for listing runs, 10 a second by default.
	s[dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key()] = 1000
	// By default a run may continue as new only once a second.
	s[dynamicconfig.WorkflowIdReuseMinimalInterval.Key()] = time.Duration(0)
	// On one host, partitions only make tasks and pollers miss each other.
	s[dynamicconfig.MatchingNumTaskqueueWritePartitions.Key()] = 1
	s[dynamicconfig.MatchingNumTaskqueueReadPartitions.Key()] = 1
	return s
}

// endLongPolls answers the calls that are only waiting once closing is done.
// Close would otherwise spend a second on them. Clients retry the error.
func endLongPolls(closing context.Context) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if !strings.Contains(info.FullMethod, "/Poll") && !strings.HasSuffix(info.FullMethod, "/GetWorkflowExecutionHistory") {
			return next(ctx, req)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(closing, cancel)()
		res, err := next(ctx, req)
		if err != nil && closing.Err() != nil {
			return nil, serviceerror.NewUnavailable("the Temporal server is stopping")
		}
		return res, err
	}
}

// awaitReady makes one call that only the history service can answer and one
// that only matching can. The client retries while they are unavailable.
func awaitReady(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	c, err := client.DialContext(ctx, client.Options{HostPort: address, Namespace: namespace, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return errors.Join(ctx.Err(), err)
	}
	defer c.Close()

	const probe = "weir-devserver-probe"
	_, err = c.DescribeWorkflowExecution(ctx, probe, "")
	if _, absent := errors.AsType[*serviceerror.NotFound](err); absent || err == nil {
		_, err = c.DescribeTaskQueue(ctx, probe, enums.TASK_QUEUE_TYPE_WORKFLOW)
	}
	if err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("not ready: %w", err))
	}
	return nil
}
