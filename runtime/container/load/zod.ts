// What a deployed bundle gets for `zod`: the container's own instance, which is linked into the command.
export * from 'zod';
export { default } from 'zod';
