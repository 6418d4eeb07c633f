import fc from "fast-check";
import { makeOverlapCheck, parseNamespaceIds } from "../../../provider/resources/namespace-security/ids/namespace-ids";
import { NamespaceIndex } from "../../../provider/resources/namespace-security/ids/namespace-index";

const block = fc.tuple(fc.nat(300), fc.constantFrom(1, 2, 7, 8, 9, 64, 200)).map(([start, size]) => `${start}/${size}`);
const namespace = fc.record({
  values: fc.record({ uidRange: block, supplementalGroups: block, mcs: fc.nat(20).map((n) => `s0:c${n + 1},c0`) }),
  sharedGroups: fc.array(fc.nat(300), { maxLength: 2 }),
});

test("the index finds exactly the namespaces that a comparison with each would", () => {
  const property = fc.property(
    fc.array(namespace, { maxLength: 15 }),
    namespace,
    (others, { values, sharedGroups }) => {
      const all = others.map((other, number) => parseNamespaceIds(`n${number}`, other.values, other.sharedGroups));
      const index = new NamespaceIndex();
      for (const ids of all) index.add(ids);
      const found = index.findRivals(parseNamespaceIds("", values, sharedGroups));
      expect(new Set(found)).toEqual(new Set(all.filter(makeOverlapCheck(values, values, sharedGroups))));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});
