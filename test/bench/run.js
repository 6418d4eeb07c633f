// `npm run bench [-- PART…]`: measures each row beside its floor, and prints the median of BENCH_ROUNDS (default 3).
const { whyNoHosts } = require("pulumi-compute-fleet/sandbox");
const rows = require("./rows");

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
const rounded = (value) => Number(value.toPrecision(3));

async function main(parts) {
  for (const part of parts) {
    if (!rows[part]) throw new Error(`There is no part "${part}". The parts are: ${Object.keys(rows).join(", ")}.`);
    if (["hosts", "pool"].includes(part) && whyNoHosts()) {
      console.log(`${part}: not measured, because ${whyNoHosts()}.`);
      continue;
    }
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++) rounds.push(await rows[part]());
    const summary = Object.keys(rounds[0]).map((name) => {
      const values = rounds.map((figures) => figures[name]);
      return [
        name,
        { median: rounded(median(values)), least: rounded(Math.min(...values)), most: rounded(Math.max(...values)) },
      ];
    });
    console.table(Object.fromEntries(summary));
  }
}

main(process.argv.length > 2 ? process.argv.slice(2) : Object.keys(rows)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
