// `keelson/files`: following files, checkpoints and writes that survive a crash.
export { printRecords } from '../common/standard-output.js';
export { Writers } from '../config/watch/writers.js';
export { fileNameFor } from '../container/home.js';
export type { FileStatus, FollowOptions, Follower } from '../follow/follower.js';
export { openFollower, stretchesOf } from '../follow/index.js';
export { LineSplitter, type LineFlaw, type LineOptions, type Lines } from '../follow/lines.js';
export type { Selection } from '../follow/listing.js';
export type { Header, Stretch, TextRules } from '../follow/stretch.js';
export type { FollowerHost } from '../follow/problems.js';
export { collectedOrigin } from '../routing/collected-file.js';
export { Checkpoint } from '../storage/checkpoint.js';
export { makeFolder, namesIn, syncFile, syncFolder, unlessMissing, writeAtomically } from '../storage/files.js';
export { Marks } from '../storage/marks.js';
