# workflowcheck follows these into the runtime's allocator and sync.Pool. Their results depend only on their arguments.
decls:
  encoding/json.Marshal: false
  encoding/json.Unmarshal: false
  crypto/sha256.Sum256: false
  fmt.Appendln: false
  fmt.Fprintf: false
  (*strings.Replacer).Replace: false
  (*encoding/json.Encoder).Encode: false
  (*encoding/json.Decoder).Decode: false
  # Its keys are sorted before they are used.
  (*github.com/weir/weir/internal/engine/interp.call).arguments: false
  (*github.com/weir/weir/internal/engine/interp.call).argumentNames: false
  # Its keys are sorted before they are used.
  (github.com/weir/weir/internal/engine/spec.Selector).Paths: false
  # They join labels, which gives the same in any order.
  (github.com/weir/weir/internal/engine/wire.Scope).Label: false
  (github.com/weir/weir/internal/engine/wire.Task).ArgumentLabel: false
