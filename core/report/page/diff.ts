// The page that compares two profiles: the order in which its sections are made.
import "./base/page.css";
import "./charts/charts.css";
import "./diff/diff.css";
import { followSectionLinks } from "./base/link";
import { addThemes } from "./base/theme";
import { addAnswer, addFindings, addRuns } from "./diff/answer";
import { addChanges } from "./diff/changes";
import { addIdle, addShares, addStepTimes } from "./diff/pictures";

addThemes();
addAnswer();
addFindings();
addStepTimes();
addShares();
addIdle();
addChanges();
addRuns();
followSectionLinks();
