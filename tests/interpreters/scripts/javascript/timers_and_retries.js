const { setTimeout: sleep } = require("timers/promises");

async function retry(work) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work(attempt);
    } catch (error) {
      console.warn(error.message);
      await sleep(attempt);
    }
  }
}
clearTimeout(setTimeout(() => console.log("never"), 5));
Promise.resolve().then(() => console.log("promise"));
process.nextTick(() => console.log("tick"));
let beats = 0;
const interval = setInterval(async () => {
  process.stdout.write(`beat ${++beats}\n`);
  if (beats < 3) return;
  clearInterval(interval);
  const flaky = async (attempt) => (attempt < 3 ? Promise.reject(new Error(`try ${attempt}`)) : attempt);
  console.log(await Promise.allSettled([retry(flaky), Promise.reject("no")]));
}, 2);
console.log("start");
