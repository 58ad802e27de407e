// `keelson/time`: times, date patterns and zones.
export { formatTime } from '../records/time-text.js';
export { epochDay, isTime, parseTime } from '../records/time.js';
export { Clocks, TimeZone, latestDay, zoneOffsets, type Clock, type ClockState } from '../time/time-zone.js';
export { dateFormatter } from '../time/java-date-formatter.js';
export { DateParser, type DateParserOptions } from '../time/java-dates.js';
