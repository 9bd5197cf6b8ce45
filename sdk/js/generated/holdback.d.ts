// world root:component/root
import type * as WasiRandomRandom from './interfaces/wasi-random-random.js'; // wasi:random/random@0.2.0
import type * as HoldbackCoreTypes from './interfaces/holdback-core-types.js'; // holdback:core/types@0.1.0
import type * as HoldbackCoreAdmission from './interfaces/holdback-core-admission.js'; // holdback:core/admission@0.1.0
import type * as HoldbackCoreGate from './interfaces/holdback-core-gate.js'; // holdback:core/gate@0.1.0
import type * as HoldbackCoreLedger from './interfaces/holdback-core-ledger.js'; // holdback:core/ledger@0.1.0
import type * as HoldbackCoreEvidence from './interfaces/holdback-core-evidence.js'; // holdback:core/evidence@0.1.0
import type * as HoldbackCoreTimeline from './interfaces/holdback-core-timeline.js'; // holdback:core/timeline@0.1.0
import type * as HoldbackCoreMoney from './interfaces/holdback-core-money.js'; // holdback:core/money@0.1.0
import type * as HoldbackCoreJson from './interfaces/holdback-core-json.js'; // holdback:core/json@0.1.0
import type * as HoldbackCoreEngine from './interfaces/holdback-core-engine.js'; // holdback:core/engine@0.1.0
export interface ImportObject {
  'wasi:random/random@0.2.0': typeof WasiRandomRandom,
}
export interface Root {
  'holdback:core/types@0.1.0': typeof HoldbackCoreTypes,
  types: typeof HoldbackCoreTypes,
  'holdback:core/admission@0.1.0': typeof HoldbackCoreAdmission,
  admission: typeof HoldbackCoreAdmission,
  'holdback:core/gate@0.1.0': typeof HoldbackCoreGate,
  gate: typeof HoldbackCoreGate,
  'holdback:core/ledger@0.1.0': typeof HoldbackCoreLedger,
  ledger: typeof HoldbackCoreLedger,
  'holdback:core/evidence@0.1.0': typeof HoldbackCoreEvidence,
  evidence: typeof HoldbackCoreEvidence,
  'holdback:core/timeline@0.1.0': typeof HoldbackCoreTimeline,
  timeline: typeof HoldbackCoreTimeline,
  'holdback:core/money@0.1.0': typeof HoldbackCoreMoney,
  money: typeof HoldbackCoreMoney,
  'holdback:core/json@0.1.0': typeof HoldbackCoreJson,
  json: typeof HoldbackCoreJson,
  'holdback:core/engine@0.1.0': typeof HoldbackCoreEngine,
  engine: typeof HoldbackCoreEngine,
}

/**
* Instantiates this component with the provided imports and
* returns a map of all the exports of the component.
*
* This function is intended to be similar to the
* `WebAssembly.Instantiate` constructor. The second `imports`
* argument is the "import object" for wasm, except here it
* uses component-model-layer types instead of core wasm
* integers/numbers/etc.
*
* The first argument to this function, `getCoreModule`, is
* used to compile core wasm modules within the component.
* Components are composed of core wasm modules and this callback
* will be invoked per core wasm module. The caller of this
* function is responsible for reading the core wasm module
* identified by `path` and returning its compiled
* `WebAssembly.Module` object. This would use the
* `WebAssembly.Module` constructor on the web, for example.
*/
export function instantiate(
getCoreModule: (path: string) => WebAssembly.Module,
imports: ImportObject,
instantiateCore?: (module: WebAssembly.Module, imports: Record<string, any>) => WebAssembly.Instance
): Root;

