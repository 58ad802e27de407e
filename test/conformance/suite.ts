import { expect } from 'chai';
import { checkInput, checkOutput } from 'keelson/testing';
import { freePort } from '../support/network.ts';

const CHECKS = ['reload', 'back-pressure', 'acknowledgement', 'stop'];

export function inputConforms(title, subject) {
  it(title, async () => {
    expect(await checkInput({ port: await freePort(), ...subject })).to.have.members(CHECKS);
  }).timeout(180_000);
}

export function outputConforms(title, subject, checks = [...CHECKS, 'outage']) {
  it(title, async () => {
    expect(await checkOutput({ port: await freePort(), ...subject })).to.have.members(checks);
  }).timeout(180_000);
}
