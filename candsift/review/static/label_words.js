// Interpret the words and the times of labels.
//
// This file copies rules from Python, because an offline page has to import labels alone.
// tests/review_cases.json holds the cases on which both copies must agree.

const MS_PER_MINUTE = 60_000;
const MINUTES_PER_DAY = 24 * 60;
const WHOLE_NUMBER = /^(?<digits>[-+]?\d+)(\.0*)?$/;
// An ISO 8601 date, perhaps with a time of day and a zone. Dashes and colons may be left out.
const DATE_FORM = /(?<year>\d{4})(?<dash>-?)(?<month>\d\d)\k<dash>(?<day>\d\d)/.source;
const SECONDS_FORM = /(?<second>\d\d)([.,](?<fraction>\d+))?/.source;
const CLOCK_FORM = `(?<hour>\\d\\d)((?<colon>:?)(?<minute>\\d\\d)(\\k<colon>${SECONDS_FORM})?)?`;
const ZONE_FORM = /Z|(?<zoneSign>[-+])(?<zoneHours>\d\d)(:?(?<zoneMinutes>\d\d))?/.source;
const TIME_FORM = new RegExp(`^${DATE_FORM}(.${CLOCK_FORM}( ?(${ZONE_FORM}))?)?$`);

function isFullMatch(pattern, text) {
  return new RegExp(`^(${pattern})$`, "i").test(text);
}

// Return only a label's letters and digits, in lower case.
function reduceToWord(label) {
  return label.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}

// Return "pulsar", "nonpulsar", null for no verdict, or else the label in lower case.
// This is `interpret_label` of labels/words.py, which supplies the `words`.
function interpretLabel(label, words) {
  let text = label.trim().replace(/^['"]+|['"]+$/g, "").toLowerCase();
  const word = reduceToWord(text);
  if (words.missing.includes(text) || isFullMatch(words.noVerdict, word)) return null;
  const number = text.replace(",", ".").replace("−", "-").match(WHOLE_NUMBER);
  if (number) text = String(Number(number.groups.digits));
  if (text === "1" || isFullMatch(words.pulsar, word)) return "pulsar";
  if (text === "0" || isFullMatch(words.nonpulsar, word)) return "nonpulsar";
  return text;
}

// Return an imported label as the page keeps it, or null if its meaning is not known.
// This is `standardise_label` of review/label_import.py.
function standardiseLabel(label, rules) {
  const meaning = interpretLabel(label, rules.words);
  if (meaning === null) return "";
  if (meaning === "-1") return "nonpulsar";
  if (meaning !== "pulsar" && meaning !== "nonpulsar") return null;
  return rules.classByWord[reduceToWord(label)] ?? meaning;
}

// Return what the clock read (`clockMs`, since 1970) and how far ahead of UTC it was (`zoneMs`),
// or null if the text is not a time.
function parseTime(text) {
  const parts = text.match(TIME_FORM)?.groups;
  if (!parts) return null;
  const { year, month, day, hour = "00", minute = "00", second = "00", fraction = "" } = parts;
  const milliseconds = fraction.padEnd(3, "0").slice(0, 3);
  const written = `${year}-${month}-${day}T${hour}:${minute}:${second}.${milliseconds}Z`;
  const clock = new Date(written);
  // A browser takes 30 February for a day in March, so the time must read back as it was written.
  if (clock.toJSON() !== written) return null;
  const zoneMinutes = 60 * Number(parts.zoneHours ?? 0) + Number(parts.zoneMinutes ?? 0);
  if (zoneMinutes >= MINUTES_PER_DAY) return null;
  const sign = parts.zoneSign === "-" ? -1 : 1;
  return { clockMs: clock.getTime(), zoneMs: sign * zoneMinutes * MS_PER_MINUTE };
}

// Return a time in UTC to the millisecond, or "" if the text is not a time.
// This is `standardise_time` of labels/events.py.
function standardiseTime(text) {
  const time = parseTime(text);
  if (!time) return "";
  const utc = new Date(time.clockMs - time.zoneMs);
  const year = utc.getUTCFullYear();
  const isYearThatPythonReads = year >= 1 && year <= 9999;
  return isYearThatPythonReads ? utc.toISOString() : "";
}
