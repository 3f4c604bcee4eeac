package split

// ExperimentSpec holds the settings of an experiment.
type ExperimentSpec struct {
	Name                    string   `json:"name"`
	Hypothesis              string   `json:"hypothesis,omitempty"`
	Control                 string   `json:"control,omitempty" doc:"Default: the split's control."`
	Treatments              []string `json:"treatments,omitempty" doc:"Default: every other live variant."`
	PrimaryMetric           string   `json:"primary_metric,omitempty" enum:"success_rate,accuracy,reward,custom,latency,tokens,cost" doc:"Default success_rate."`
	ConfidenceLevel         *float64 `json:"confidence_level,omitempty" doc:"Default 0.95."`
	MinimumDetectableEffect *float64 `json:"minimum_detectable_effect,omitempty" doc:"Relative to the control's mean. Default 0.05."`
	MinSamplePerVariant     *int     `json:"min_sample_per_variant,omitempty" doc:"Default 100."`
	MaxSamplePerVariant     *int     `json:"max_sample_per_variant,omitempty"`
	MaxDurationDays         *float64 `json:"max_duration_days,omitempty" doc:"83 by default and at most."`
}
