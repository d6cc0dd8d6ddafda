// Package telemetry gives the weir binary its OpenTelemetry providers: metrics
// for Prometheus to scrape, and traces by OTLP. What is measured is decided in
// package worker, which knows only OpenTelemetry's API.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// registry is not Prometheus's default one, where the embedded server's libraries put their own.
var registry = prometheus.NewRegistry()

var setUpMetrics = sync.OnceValue(func() error {
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return err
	}
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
	return errors.Join(registry.Register(collectors.NewGoCollector()), registry.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})))
})

// Metrics serves what has been measured since [Setup], in Prometheus's format.
func Metrics() http.Handler { return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}) }

// Setup sets the process's providers. Traces are on only if OpenTelemetry's
// standard variables name an OTLP endpoint. Shutdown sends the spans still held.
func Setup(ctx context.Context) (shutdown func(context.Context) error, err error) {
	if err := setUpMetrics(); err != nil {
		return nil, fmt.Errorf("set up metrics: %w", err)
	}
	if setting("ENDPOINT") == "" || os.Getenv("OTEL_TRACES_EXPORTER") == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return func(context.Context) error { return nil }, nil
	}
	var exporter trace.SpanExporter
	switch protocol := setting("PROTOCOL"); protocol {
	case "", "http/protobuf":
		exporter, err = otlptracehttp.New(ctx)
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx)
	default:
		err = fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %.40q: use http/protobuf or grpc", protocol)
	}
	if err != nil {
		return nil, fmt.Errorf("set up traces: %w", err)
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "weir")), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter), trace.WithResource(service))
	otel.SetTracerProvider(provider)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("telemetry was lost", "error", err) }))
	return provider.Shutdown, nil
}

// setting reads an OTLP variable, of which the one for traces comes first.
func setting(name string) string {
	if value := os.Getenv("OTEL_EXPORTER_OTLP_TRACES_" + name); value != "" {
		return value
	}
	return os.Getenv("OTEL_EXPORTER_OTLP_" + name)
}
