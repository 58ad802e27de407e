// `keelson/testing`: runs a bundle's routes with no container, and inputs and outputs through the conformance suite.
export { checkInput } from '../testing/conformance/input.js';
export { checkOutput } from '../testing/conformance/output.js';
export type {
  Bench,
  Check,
  Destination,
  InputSubject,
  OutputSubject,
  Send,
  Settings,
  Subject,
} from '../testing/conformance/subject.js';
export { testBundle, type BundleTest, type BundleTestOptions, type RouteRun } from '../testing/test-bundle.js';
