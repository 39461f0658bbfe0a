import { render } from 'preact';
import { Login } from './login.tsx';
import { Shell } from './shell.tsx';
import { useCell } from './state/cell.ts';
import { session } from './state/session.ts';
import './styles/index.css';

const App = () => (useCell(session) ? <Shell /> : <Login />);

render(<App />, document.body.appendChild(document.createElement('div')));
