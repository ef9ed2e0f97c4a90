// The page that compares two profiles.
import "./base/page.css";
