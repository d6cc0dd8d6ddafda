package worker

import (
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// scope names Weir to OpenTelemetry.
const scope = "github.com/weir/weir/worker"

// instruments have only attributes from a small, fixed set: declared names and Weir's own words.
type instruments struct {
	started, ended, held, decisions, violations, findings, tokens, notices metric.Int64Counter
	runTime, stepTime, approvalTime                                        metric.Float64Histogram
}

// meters records to the global provider, also one that is set later.
var meters = sync.OnceValue(func() *instruments {
	meter := otel.Meter(scope)
	// An instrument is usable even beside an error, which only a bad name causes.
	counter := func(name, help string) metric.Int64Counter {
		c, _ := meter.Int64Counter(name, metric.WithDescription(help))
		return c
	}
	seconds := func(name, help string, bounds ...float64) metric.Float64Histogram {
		h, _ := meter.Float64Histogram(name, metric.WithDescription(help), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(bounds...))
		return h
	}
	long := []float64{0.1, 1, 10, 60, 600, 3600, 6 * 3600, 24 * 3600, 72 * 3600}
	return &instruments{
		started:      counter("weir.runs.started", "Runs that a worker took up."),
		ended:        counter("weir.runs.ended", "Runs that ended."),
		held:         counter("weir.steps.held", "Steps that stopped for a person: for an approval, or stalled."),
		decisions:    counter("weir.gate.decisions", "Decisions about calls."),
		violations:   counter("weir.gate.violations", "Rules that those calls broke."),
		findings:     counter("weir.scanner.findings", "Matches of the scanner's rules."),
		tokens:       counter("weir.model.tokens", "Tokens that providers reported."),
		notices:      counter("weir.notices", "Attempts to deliver a notice."),
		runTime:      seconds("weir.run.duration", "Time from a run's start to its end.", long...),
		approvalTime: seconds("weir.approval.duration", "Time that an approval was pending.", long...),
		stepTime:     seconds("weir.step.duration", "Time of one attempt at a model's turn or a call.", 0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300),
	}
})

// with makes attributes of names and values in turn.
func with(pairs ...string) metric.MeasurementOption {
	attributes := make([]attribute.KeyValue, 0, len(pairs)/2)
	for i := 0; i+1 < len(pairs); i += 2 {
		attributes = append(attributes, attribute.String(pairs[i], pairs[i+1]))
	}
	return metric.WithAttributeSet(attribute.NewSet(attributes...))
}
