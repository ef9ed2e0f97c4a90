// The ranks that the charts point at: those that hold up the others, and the few that lose time alone.
import { blamed, data, ranks } from "../report/profile";

const alone = data.findings.filter(
  (finding) => finding.cost_total_ns && 2 * finding.ranks.length <= ranks.length,
);

export const marked = new Set([...blamed, ...alone.flatMap((finding) => finding.ranks)]);
