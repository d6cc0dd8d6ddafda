package activities

import (
	"context"
	"net/url"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// traceRequest starts the span of one request to a model, if its task is traced.
// It follows OpenTelemetry's conventions for generative AI, and holds no content.
func (w *work) traceRequest(ctx context.Context, purpose wire.Purpose, m spec.Model) (_ context.Context, end func(wire.Usage, *wire.Failure)) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return ctx, func(wire.Usage, *wire.Failure) {}
	}
	provider := semconv.GenAIProviderNameOpenAI // The conventions name a provider by its protocol.
	if m.AzureAPIVersion != "" {
		provider = semconv.GenAIProviderNameAzureAIOpenAI
	}
	attributes := []attribute.KeyValue{
		semconv.GenAIOperationNameChat, provider, semconv.GenAIRequestModel(m.Name), semconv.GenAIAgentName(w.Node), attribute.String("weir.purpose", string(purpose)),
	}
	if base, err := url.Parse(m.BaseURL); err == nil && base.Host != "" {
		attributes = append(attributes, semconv.ServerAddress(base.Hostname()))
	}
	if m.Temperature != nil {
		attributes = append(attributes, semconv.GenAIRequestTemperature(*m.Temperature))
	}
	if m.MaxTokens > 0 {
		attributes = append(attributes, semconv.GenAIRequestMaxTokens(m.MaxTokens))
	}
	if w.Thread != nil {
		attributes = append(attributes, semconv.GenAIConversationID(w.Thread.Key))
	}
	ctx, span := parent.TracerProvider().Tracer("github.com/weir/weir/activities", trace.WithSchemaURL(semconv.SchemaURL)).
		Start(ctx, "chat "+m.Name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attributes...))
	return ctx, func(u wire.Usage, f *wire.Failure) {
		span.SetAttributes(semconv.GenAIUsageInputTokens(u.Input), semconv.GenAIUsageCacheReadInputTokens(u.Cached),
			semconv.GenAIUsageOutputTokens(u.Output), semconv.GenAIUsageReasoningOutputTokens(u.Reasoning))
		if u.Priced {
			span.SetAttributes(attribute.Float64("weir.cost", u.Cost))
		}
		if f != nil {
			span.SetAttributes(semconv.ErrorTypeKey.String(string(f.Kind)))
			span.SetStatus(codes.Error, f.Message)
		}
		span.End()
	}
}
