package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/control"
)

func comparisonsCommand() *cobra.Command {
	return group("comparisons", "Have a gateway compare variants, and read the results",
		createComparisonCommand(),
		listing[control.ComparisonJob]{
			Use: "list", Short: "List comparisons", Example: "  gateway comparisons list --split chat",
			Path: "/comparisons", Sorts: "created_at, split, status or verdict", Empty: "No comparisons.",
			Query:   []param{{name: "split", usage: "show only this split's"}, {name: "open", usage: "show only those that have not ended", boolean: true}},
			Columns: []string{"ID", "CREATED", "SPLIT", "CANDIDATE", "STATUS", "FINISHED", "WINNER", "VERDICT"},
			Row: func(j control.ComparisonJob) []string {
				return []string{
					j.ID, moment(j.CreatedAt), j.Split, j.VariantName, string(j.Status),
					fmt.Sprintf("%d/%d", j.Finished, j.Scenarios), *cmp.Or(j.Winner, new(unknown)), string(j.Verdict),
				}
			},
		}.command(),
		showComparisonCommand(),
		call[control.ComparisonJob]{
			Use: "cancel COMPARISON", Short: "End a comparison with what it has finished", Example: "  gateway comparisons cancel ID",
			Method: http.MethodPost, Path: "/comparisons/{id}/cancel",
			Show: func(p *printer, j control.ComparisonJob) { p.line("Comparison %s is %s.", j.ID, j.Status) },
		}.command(),
		call[struct{}]{
			Use: "delete COMPARISON", Short: "Delete a comparison, and keep its evidence", Example: "  gateway comparisons delete ID",
			Method: http.MethodDelete, Path: "/comparisons/{id}",
			Show: func(p *printer, _ struct{}) { p.line("Deleted.") },
		}.command(),
	)
}

func createComparisonCommand() *cobra.Command {
	var flags compareFlags
	cmd := &cobra.Command{
		Use:   "create SPLIT",
		Short: "Start a comparison in the gateway and wait for its result",
		Example: `  gateway comparisons create chat --scenarios scenarios.csv
  gateway comparisons create chat --recorded 200 --html report.html`,
		Args: namedArgs, ValidArgsFunction: completeArguments,
	}
	flags.add(cmd.Flags())
	recorded := cmd.Flags().Int("recorded", 0, "use this many of the split's newest recorded requests as scenarios")
	detach := cmd.Flags().Bool("detach", false, "do not wait")
	cmd.MarkFlagsOneRequired("scenarios", "recorded")
	cmd.MarkFlagsMutuallyExclusive("scenarios", "recorded")
	cmd.MarkFlagsMutuallyExclusive("detach", "html")
	cmd.MarkFlagsMutuallyExclusive("detach", "fail-on-regression")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := control.ComparisonRequest{Split: args[0], Variants: flags.variants, Rubric: flags.rubric, Recorded: *recorded, Parallelism: flags.parallelism}
		if flags.scenarios != "" {
			scenarios, err := flags.readScenarios(cmd)
			if err != nil {
				return err
			}
			for i := range scenarios {
				request.Scenarios = append(request.Scenarios, scenarios[i].JSON())
			}
		}
		body, err := control.Encode(request)
		if err != nil {
			return err
		}
		return flags.follow(cmd, apiRequest{method: http.MethodPost, path: "/comparisons", body: body}, !*detach)
	}
	return cmd
}

func showComparisonCommand() *cobra.Command {
	var flags resultFlags
	cmd := &cobra.Command{
		Use: "show COMPARISON", Short: "Show a comparison's progress or result",
		Example: "  gateway comparisons show ID --wait --html report.html", Args: namedArgs, ValidArgsFunction: completeArguments,
	}
	flags.add(cmd.Flags())
	wait := cmd.Flags().Bool("wait", false, "wait until it has ended, as --html and --fail-on-regression do")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.follow(cmd, getComparison(args[0]), *wait || flags != resultFlags{})
	}
	return cmd
}

func getComparison(id string) apiRequest {
	return apiRequest{method: http.MethodGet, path: apiPath("/comparisons/{id}", id)}
}

// follow makes a call that answers with a comparison, and shows that, at once or when it has ended.
func (f *resultFlags) follow(cmd *cobra.Command, request apiRequest, wait bool) error {
	api, err := newClient(cmd)
	if err = errors.Join(err, f.checkReport()); err != nil {
		return err
	}
	job, raw, err := ask[control.ComparisonJob](cmd.Context(), api, request)
	id, bar := job.ID, newProgressBar(cmd.ErrOrStderr())
	for err == nil && wait && job.Active() {
		bar.show(job.Finished, job.Scenarios)
		time.Sleep(progressEvery)
		if job, raw, err = ask[control.ComparisonJob](cmd.Context(), api, getComparison(id)); err != nil {
			err = fmt.Errorf("stopped waiting for comparison %s, which goes on unless you cancel it: %w", id, err)
		}
	}
	if bar.clear(); err != nil {
		return err
	}
	switch p := newPrinter(cmd); {
	case wantsJSON(cmd):
		p.json(raw)
	case job.Active():
		p.line("Comparison %s is %s: %d of %d scenarios are finished.", job.ID, job.Status, job.Finished, job.Scenarios)
	default:
		p.line("Comparison %s is %s.\n", job.ID, job.Status)
		showComparison(p, &job.Comparison)
	}
	if job.Active() {
		return nil
	}
	return f.conclude(cmd, &job.Comparison)
}
