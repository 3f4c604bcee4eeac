// The API's answers as far as the dashboard reads them, under their names in
// openapi.json. A test checks that each field is there. No browser loads this file.

/**
 * @template T
 * @typedef {{items: T[], next_cursor: string | null}} Page
 */

/**
 * @typedef {{
 *   budget: BudgetStatus, last_reload: Reload, leader: boolean, predictions: LedgerStatus,
 *   role: 'viewer' | 'agent' | 'admin', store: StoreStatus, time: string, version: string,
 * }} Status
 */

/**
 * @typedef {{
 *   bandit_status?: BanditStatus, canary_status?: CanaryStatus, created_at: string, description?: string, id: string,
 *   judge_status?: JudgeStatus, match?: object, name: string, prediction?: string, proposal?: string,
 *   recent?: Record<string, Activity>, rules?: object[],
 *   status: 'registered' | 'deploying' | 'running' | 'stopped' | 'failed', status_reason?: string, sticky?: boolean,
 *   strategy: 'uniform' | 'weighted' | 'rules' | 'bandit' | 'canary', tags?: string[], totals: Summary | null,
 *   updated_at: string, variants: Variant[], warnings?: string[], workspace?: string,
 * }} Split
 */

/** @typedef {{variants: Record<string, Metrics>}} Totals */

/** @typedef {{points: TrafficPoint[], step_seconds: number}} SplitTraffic */

/**
 * @typedef {{
 *   actor: string, id: string, kind: string, message: string, reason?: string, split: string, time: string,
 * }} Event
 */

/** @typedef {{items: ShadowReport[], judge_status?: JudgeStatus, live: Metrics, paused?: string}} Shadows */

/**
 * @typedef {{
 *   confidence_level: number, control: string, created_at: string, end_reason?: string, ended_at: string | null,
 *   hypothesis: string, id: string, min_sample_per_variant: number, minimum_detectable_effect: number, name: string,
 *   primary_metric: string, result?: Analysis, rolled_out_at: string | null, split: string, split_id: string,
 *   started_at: string | null, status: 'draft' | 'running' | 'completed' | 'cancelled', treatments: string[],
 * }} Experiment
 */

/**
 * @typedef {{
 *   confidence: number | null, control: VariantResult, end_reason?: string, history: Snapshot[], leader: string | null,
 *   name: string, notes: string[], other_metrics: MetricResult[], primary_metric: string, progress: Progress, reason: string,
 *   sample_ratio_mismatch: boolean, status: 'draft' | 'running' | 'completed' | 'cancelled', traffic: Participation[],
 *   treatments: VariantResult[], winner: string | null,
 * }} ExperimentAnalysis
 */

/**
 * @typedef {{
 *   control_avg: number | null, control_cost_usd: number | null, control_errors: number, control_name: string,
 *   cost_usd: number | null, created_at: string, delta: number | null, effect: string | null, finished: number, id: string,
 *   interval: number[] | null, losses: number, pairs: number, recorded?: boolean, regression: boolean, rubric?: string,
 *   scenarios: number, scored_by: 'judge' | 'expected', split: string,
 *   status: 'running' | 'cancelling' | 'completed' | 'cancelled' | 'stopped', stopped?: string, summary: string,
 *   ties: number, total_duration_ms: number, turn_results?: TurnResult[], updated_at: string, variant_avg: number | null,
 *   variant_cost_usd: number | null, variant_errors: number, variant_name: string,
 *   verdict: 'supported' | 'equivalent' | 'inconclusive', winner: string | null, wins: number,
 * }} ComparisonJob
 */

/**
 * @typedef {{
 *   activated_at: string | null, adopted?: string, analysis?: Analysis, cost_usd: number, created_at: string,
 *   ended_at: string | null, expires_at: string | null, grace_ends_at: string | null, grace_period: string,
 *   hypothesis: string, id: string, max_cost_usd: number, max_duration: string, param: string,
 *   primary_metric?: 'success_rate' | 'accuracy' | 'reward' | 'custom' | 'latency' | 'tokens' | 'cost', proposer: string,
 *   split: string | null, started_at: string | null,
 *   status: 'proposed' | 'grace_period' | 'active' | 'monitoring' | 'concluded' | 'vetoed' | 'reverted',
 *   summary: PairedSummary, variant_a: unknown, variant_b: unknown, verdict: string | null,
 * }} Proposal
 */

/**
 * @typedef {{
 *   accuracy: number | null, bodies_truncated?: boolean, confidence: number | null, cost_usd: number | null,
 *   entity: string | null, error: string | null, first_token_ms: number | null, has_bodies: boolean, id: string,
 *   input_tokens: number | null, judged: boolean, label: unknown, latency_ms: number,
 *   outcome: 'success' | 'error' | 'cancelled', output_tokens: number | null, prediction: unknown,
 *   probability: number | null, reason: string, request?: unknown, response?: unknown, revision: string,
 *   reward: number | null, served_by: string, shadow_of?: string, split: string, split_id: string, status: number | null,
 *   time: string, variant: string,
 * }} Prediction
 */

/**
 * @typedef {{
 *   cost_usd: number | null, id: string, kind: 'proposal' | 'experiment' | 'canary' | 'comparison', name: string,
 *   result?: unknown, settings?: unknown, split?: string, time: string, variants?: object[], verdict: string,
 * }} Evidence
 */

/** @typedef {{daily_usd: number, exhausted: boolean, spent_usd: number | null}} BudgetStatus */

/** @typedef {{error?: string, ok: boolean, time: string}} Reload */

/** @typedef {{dropped: number, retention_seconds: number, retention_shortened: boolean}} LedgerStatus */

/** @typedef {{kind: 'embedded' | 'redis', state: 'ok' | 'degraded', warnings: string[]}} StoreStatus */

/** @typedef {{algorithm: string, contextual: boolean, variants: Record<string, BanditVariant>}} BanditStatus */

/**
 * @typedef {{
 *   candidate: string, held: boolean, last_check: Check | null, percentage: number, revision: string, settled: boolean,
 *   since?: string, stage: number, stages: number[], state: 'progressing' | 'paused' | 'promoted' | 'rolled_back',
 * }} CanaryStatus
 */

/** @typedef {{dropped: number, graded: number, problem?: string}} JudgeStatus */

/** @typedef {{errors: number, requests: number}} Activity */

/**
 * @typedef {{
 *   cost_usd: number | null, errors: number, latency_p95_ms: number | null, requests: number, reward_mean: number | null,
 *   rewards: number, success_rate: number | null,
 * }} Summary
 */

/**
 * @typedef {{
 *   backend: string, control: boolean, enabled: boolean, model?: string, name: string, revision: string, shadow?: number,
 *   share: number | null, totals: Summary | null,
 * }} Variant
 */

/**
 * @typedef {{
 *   accuracy: number | null, cost_usd: number | null, cost_usd_mean: number | null, errors: number, first_token_ms: Timing,
 *   input_tokens: number | null, labels: number, latency_ms: Timing, output_tokens: number | null, requests: number,
 *   reward_mean: number | null, rewards: number, success_rate: number | null,
 * }} Metrics
 */

/** @typedef {{requests: number, time: string, variants: Record<string, VariantTraffic>}} TrafficPoint */

/**
 * @typedef {{
 *   accuracy: number | null, agreement: number | null, cost_usd: number | null, cost_usd_mean: number | null, errors: number,
 *   first_token_ms: Timing, input_tokens: number | null, judged: PairedVerdict | null, labels: number, latency_ms: Timing,
 *   output_tokens: number | null, requests: number, revision: string, reward_mean: number | null, rewards: number,
 *   share: number, success_rate: number | null, variant: string,
 * }} ShadowReport
 */

/**
 * @typedef {{
 *   confidence: number | null, control: VariantResult, leader: string | null, notes: string[], other_metrics: MetricResult[],
 *   primary_metric: string, progress: Progress, reason: string, sample_ratio_mismatch: boolean, traffic: Participation[],
 *   treatments: VariantResult[], winner: string | null,
 * }} Analysis
 */

/**
 * @typedef {{
 *   difference: number | null, difference_interval: number[] | null, mean: number | null, reason?: string,
 *   relative_improvement: number | null, relative_improvement_interval: number[] | null, sample_size: number,
 *   significant: boolean, variant: string,
 * }} VariantResult
 */

/** @typedef {{time: string, treatments: TreatmentSnapshot[]}} Snapshot */

/** @typedef {{control: VariantResult, metric: string, treatments: VariantResult[]}} MetricResult */

/**
 * @typedef {{
 *   estimated_seconds_left: number | null, fraction: number, sample_needed_per_variant: number | null,
 *   sample_per_variant: number,
 * }} Progress
 */

/**
 * @typedef {{
 *   assignments: number, cost_usd: number | null, errors: number, expected_assignments: number, feedback_rate: number | null,
 *   requests: number, variant: string,
 * }} Participation
 */

/**
 * @typedef {{
 *   control_error?: string, control_latency_ms: number, control_output: string, control_reasoning: string,
 *   control_score: number | null, delta: number | null, expected?: string, judge_error?: string, scenario: string,
 *   variant_error?: string, variant_latency_ms: number, variant_output: string, variant_reasoning: string,
 *   variant_score: number | null,
 * }} TurnResult
 */

/**
 * @typedef {{
 *   better: string | null, interval: number[] | null, mean_a: number | null, mean_b: number | null,
 *   mean_delta: number | null, measurements: number,
 * }} PairedSummary
 */

/**
 * @typedef {{
 *   failing: boolean, probability: number | null, requests: number, rewards: number, value: number | null,
 * }} BanditVariant
 */

/**
 * @typedef {{
 *   action: 'hold' | 'advance' | 'rollback' | 'stay', guardrails: Guardrail[], manual?: boolean, percentage: number,
 *   reason: string, requests: number, time: string,
 * }} Check
 */

/** @typedef {{mean: number | null, p50: number | null, p95: number | null}} Timing */

/**
 * @typedef {{
 *   accuracy: number | null, cost_usd: number | null, error_rate: number | null, errors: number, labels: number,
 *   latency_ms: Timing, requests: number, reward_mean: number | null, rewards: number, share: number | null,
 * }} VariantTraffic
 */

/**
 * @typedef {{
 *   control_avg: number | null, control_name: string, delta: number | null, effect: string | null, interval: number[] | null,
 *   losses: number, pairs: number, summary: string, ties: number, variant_avg: number | null, variant_name: string,
 *   verdict: 'supported' | 'equivalent' | 'inconclusive', winner: string | null, wins: number,
 * }} PairedVerdict
 */

/**
 * @typedef {{
 *   difference: number | null, difference_interval: number[] | null, relative_improvement: number | null,
 *   relative_improvement_interval: number[] | null, sample_size: number, variant: string,
 * }} TreatmentSnapshot
 */

/**
 * @typedef {{
 *   candidate: Reading, control: Reading, margin: number,
 *   metric: 'error_rate' | 'latency_p95' | 'unanswered_rate' | 'first_token_p95' | 'cost' | 'reward',
 *   status: 'passed' | 'undecided' | 'failed' | 'no_data', worse_by: Bounded,
 * }} Guardrail
 */

/** @typedef {{count: number, high: number | null, low: number | null, value: number | null}} Reading */

/** @typedef {{high: number | null, low: number | null, value: number | null}} Bounded */

export {};
