package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/rows"
)

func feedbackCommand() *cobra.Command {
	var reward, label string
	return group("feedback", "Report how predictions turned out",
		call[control.FeedbackAnswer]{
			Use: "send ID", Short: "Give a prediction a reward, a label or both",
			Example: "  gateway feedback send p_0m2060g10041ate5cabbnt106dsfjtgr28k0 --reward 0.8\n" +
				"  gateway feedback send p_0m2060g10041ate5cabbnt106dsfjtgr28k0 --label spam",
			Method: http.MethodPost, Path: "/feedback",
			Flags: func(f *pflag.FlagSet) {
				f.StringVar(&reward, "reward", "", "how good the answer was, from 0 to 1")
				f.StringVar(&label, "label", "", "the right answer, as text or JSON")
			},
			Body: jsonBody(func(_ *cobra.Command, args []string) (control.Feedback, error) {
				if reward == "" && label == "" {
					return control.Feedback{}, errors.New("give --reward, --label or both")
				}
				return feedbackOf(args[0], rows.Cell{Text: reward}, rows.Cell{Text: label})
			}),
			Show: func(p *printer, _ control.FeedbackAnswer) { p.line("Stored.") },
		}.command(),
		importCommand(),
	)
}

// feedbackOf reads a reward and a label as people write them. Either may be empty.
func feedbackOf(id string, reward, label rows.Cell) (control.Feedback, error) {
	f := control.Feedback{PredictionID: id}
	var rewardErr, labelErr error
	if reward.Text != "" {
		f.Reward = new(float64)
		if *f.Reward, rewardErr = reward.Fraction(); rewardErr != nil {
			rewardErr = fmt.Errorf("reward %w", rewardErr)
		}
	}
	if label.Text != "" {
		if f.Label, labelErr = label.Value(); labelErr != nil {
			labelErr = fmt.Errorf("label %w", labelErr)
		}
	}
	return f, cmp.Or(rewardErr, labelErr)
}
