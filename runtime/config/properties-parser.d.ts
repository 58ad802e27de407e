declare module 'properties-parser' {
  const properties: { parse(text: string): Record<string, string> };
  export default properties;
}
