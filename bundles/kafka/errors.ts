const TOO_FEW_REPLICAS =
  'fewer replicas are in sync than min.insync.replicas asks for; start the brokers that are down';

/** Where Kafka's own words do not say what to do. */
const WORDS: Readonly<Record<string, string>> = {
  UNKNOWN_TOPIC_OR_PARTITION: 'the cluster has no such topic; create it, or correct its name',
  LEADER_NOT_AVAILABLE: 'a partition has no leader; start the brokers that are down',
  NOT_ENOUGH_REPLICAS: TOO_FEW_REPLICAS,
  NOT_ENOUGH_REPLICAS_AFTER_APPEND: TOO_FEW_REPLICAS,
  TOPIC_AUTHORIZATION_FAILED:
    'our login may not use the topic; an output needs an ACL to write it, and an input to read',
  GROUP_AUTHORIZATION_FAILED: 'our login may not use the group; give it an ACL to read the group',
  CLUSTER_AUTHORIZATION_FAILED: 'our login may write no topic; give it an ACL to write this one',
  COORDINATOR_NOT_AVAILABLE:
    'no broker coordinates it; the cluster needs as many brokers as its offsets.topic.replication.factor',
  INVALID_TIMESTAMP: "this machine's clock is too far from the broker's",
  INVALID_SESSION_TIMEOUT: "set session.timeout within the brokers' group.min.session.timeout.ms and its maximum",
  INCONSISTENT_GROUP_PROTOCOL: 'its other members do not use the roundrobin assignor; choose a group of its own',
};

/** An error code in a broker's answer. */
export class KafkaError extends Error {
  override name = 'KafkaError';

  constructor(
    readonly code: string,
    detail = 'the broker gave no reason',
  ) {
    super(`${WORDS[code] ?? detail.replace(/\.$/, '')} (${code})`);
  }
}
