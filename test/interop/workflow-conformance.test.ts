import { workflowAgentsConform } from '../conformance/workflow.ts';
import { startOpenSsh, startVsftpd } from './peers/workflow-servers.ts';

for (const [protocol, start] of Object.entries({ SFTP: startOpenSsh, FTP: startVsftpd })) {
  describe(`the conformance over ${protocol}`, () => {
    workflowAgentsConform(async () => {
      const { root, settings } = await start();
      return { root: root.root, settings };
    });
  });
}
