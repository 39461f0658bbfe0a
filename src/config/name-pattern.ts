/**
 * Whether a name fits a pattern of words separated by dots, where `*` is one word and `#` any number, none included.
 * Only the latest `#` is ever retried, so the time is at most the product of the two word counts.
 */
export function matchesName(pattern: string, name: string): boolean {
  const wanted = pattern.split('.');
  const words = name === '' ? [] : name.split('.');
  let at = 0;
  let afterHash = -1;
  let hashEnd = 0;
  for (let word = 0; word < words.length;) {
    if (wanted[at] === '#') [afterHash, hashEnd] = [++at, word];
    else if (wanted[at] === '*' || wanted[at] === words[word]) [at, word] = [at + 1, word + 1];
    else if (afterHash >= 0) [at, word] = [afterHash, ++hashEnd];
    else return false;
  }
  return wanted.slice(at).every((word) => word === '#');
}

/** Sorts patterns from the least specific to the most: by their plain words, then their `*`, then the fewest `#`. */
export function bySpecificity(a: string, b: string): number {
  const [first, second] = [countWords(a), countWords(b)];
  return first.plain - second.plain || first.stars - second.stars || second.hashes - first.hashes;
}

function countWords(pattern: string): { plain: number; stars: number; hashes: number } {
  const words = pattern.split('.');
  const stars = words.filter((word) => word === '*').length;
  const hashes = words.filter((word) => word === '#').length;
  return { plain: words.length - stars - hashes, stars, hashes };
}
